#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

Tensor stream_of(Generator generator) { return at::rand({8}, generator); }

TEST(Seeds, EveryBitCounts) {
  std::set<double> firsts{scalar(stream_of(ergon::seeded_generator(0))[0])};
  for (unsigned bit = 0; bit < 64; ++bit)
    firsts.insert(scalar(stream_of(ergon::seeded_generator(1ULL << bit))[0]));
  EXPECT_EQ(firsts.size(), 65);
}

TEST(Seeds, ThoseOf32BitsKeepLibTorchsStreams) {
  for (const std::uint64_t seed : {0U, 7U, UINT32_MAX})
    EXPECT_TRUE(stream_of(ergon::seeded_generator(seed))
                    .equal(stream_of(at::detail::createCPUGenerator(seed ^ 0x9E3779B9U))));
}

}  // namespace

}  // namespace ergon::test
