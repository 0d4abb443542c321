#include "archive/archive.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

/// Damage must be refused, or leave everything that is read as it was.
void expect_harmless(const std::string& damaged, const Archive& original, std::size_t place) {
  const auto message = refusal([&] {
    const auto archive = read_archive(damaged, "file");
    ASSERT_EQ(archive.description, original.description) << place;
    for (const auto& [name, tensor] : original.tensors)
      ASSERT_TRUE(archive.tensors.at(name).equal(tensor)) << place;
  });
  ASSERT_THAT(message, testing::AnyOf("(no error)", testing::StartsWith("file "))) << place;
}

void flip(std::string& bytes, std::size_t bit) {
  bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ (1 << bit % 8));
}

TEST(Damage, EveryFlipAndTruncationOfASmallArchiveIsHarmless) {
  auto bytes = write_archive(
      {.description = {{"kind", "checkpoint"}, {"rate", 0.25}}, .tensors = {{"w", at::arange(3)}}},
      "");
  const auto original = read_archive(bytes, "file");
  for (std::size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    flip(bytes, bit);
    expect_harmless(bytes, original, bit);
    flip(bytes, bit);
  }
  for (std::size_t size = 0; size < bytes.size(); ++size)
    expect_harmless(bytes.substr(0, size), original, size);
}

TEST(Damage, AFlipInTheScriptOrItsWeightsIsNoticed) {
  const Scratch folder;
  moons_model().save(folder / "m.pt");
  const auto bytes = folder.read("m.pt");
  const auto pool = read_archive(bytes, "m.pt").tensors.at("pool");
  const std::string_view weights(static_cast<const char*>(pool.const_data_ptr()), 64);
  ASSERT_NE(bytes.find(weights), bytes.rfind(weights));
  for (const auto place : {bytes.find("def log_prob"), bytes.find(weights), bytes.rfind(weights),
                           bytes.find("\"log_z\":") + 11}) {
    auto damaged = bytes;
    damaged.at(place) ^= 1;
    EXPECT_THAT(refusal([&] { std::ignore = Model::load(folder.write("bad.pt", damaged)); }),
                HasSubstr("not a whole Ergon file"))
        << place;
  }
}

}  // namespace
}  // namespace ergon::test
