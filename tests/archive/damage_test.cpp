#include <caffe2/serialize/inline_container.h>

#include "archive/archive.hpp"
#include "archive/pieces.hpp"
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
  std::istringstream stream(bytes);
  caffe2::serialize::PyTorchStreamReader reader(&stream);
  for (const auto& [name, record] : read_records(bytes)) {
    if (record.size() < 1000) continue;
    const auto place = reader.getRecordOffset(name) + 20;
    auto damaged = bytes;
    damaged.at(place) ^= 1;
    EXPECT_THAT(refusal([&] { std::ignore = Model::load(folder.write("bad.pt", damaged)); }),
                HasSubstr("not a whole Ergon file"))
        << name;
  }
}

TEST(Pieces, JoinToWhatWasCutAndLeaveOnlyWhatIsNew) {
  auto generator = seeded_generator(0);
  const auto random = [&](std::int64_t size) {
    const auto values = at::randint(256, {size}, generator, at::kByte);
    return std::string(static_cast<const char*>(values.const_data_ptr()), size);
  };
  const auto shared = random(4000);
  const auto bytes =
      random(100) + shared.substr(1000) + std::string(500, '\0') + shared + random(7);
  Records records{{"a", random(36) + shared}, {"b", std::string(200, '\0')}};
  const auto pieces = cut_into_pieces(bytes, records, "rest");
  EXPECT_EQ(join_pieces(pieces, records), bytes);
  EXPECT_LE(records.at("rest").size(), 107);
  EXPECT_THAT(refusal([&] { join_pieces({{"b", 100, 101}}, records); }), HasSubstr("larger than"));
}

TEST(Pieces, AFileHasEachWeightOnceAndInFloat32) {
  const Scratch folder;
  moons_model().save(folder / "m.pt");
  std::string all;
  for (const auto& [name, record] : read_records(folder.read("m.pt"))) all += record;
  const auto stored = read_archive(folder.read("m.pt"), "m.pt").tensor("potential.network.weight1");
  const auto count = [&](const Tensor& values) {
    const std::string_view row(static_cast<const char*>(values.const_data_ptr()), 64);
    return all.find(row) == std::string::npos ? 0 : 1 + (all.find(row) != all.rfind(row) ? 1 : 0);
  };
  EXPECT_EQ(stored.scalar_type(), at::kDouble);
  EXPECT_EQ(count(stored), 0);
  EXPECT_EQ(count(stored.to(at::kFloat)), 1);
}

}  // namespace
}  // namespace ergon::test
