#include "core/blocks.hpp"

#include <atomic>
#include <thread>

#include "core/errors.hpp"
#include "core/interruption.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

TEST(Blocks, AnInterruptionEndsLongWorkBetweenThem) {
  std::atomic<int> blocks = 0;
  const Interruption interruption([] { throw bad_input("enough"); });
  const auto slowly = [&](const Tensor& rows) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    ++blocks;
    return rows;
  };
  EXPECT_EQ(refusal([&] { in_blocks(at::arange(1000), 1, slowly); }), "enough");
  EXPECT_LT(blocks, 1000);
}

}  // namespace
}  // namespace ergon::test
