#include "tests/fuzz/fuzz.hpp"
#include "train/config_file.hpp"

void ergon::test::parse(const std::string& text) {
  for (const auto& setting : cli::parse_toml(text, "the file")) require(!setting.path.empty());
}
