#include "io/images/pictures.hpp"
#include "tests/fuzz/fuzz.hpp"

void ergon::test::parse(const std::string& text) {
  const auto pixels = io::decode_picture(text, "the file");
  require(pixels.dim() >= 3 && pixels.numel() > 0 &&
          (pixels.size(-1) == 1 || pixels.size(-1) == 3));
}
