#include "services/load.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

void fail_to_load(const std::function<void()>& rebuild) try {
  rebuild();
} catch (const std::exception&) {
  rethrow_as_load_failure("m.pt");
}

TEST(Loading, DoesNotBlameTheFileForMemoryOrBugs) {
  EXPECT_THROW(fail_to_load([] { throw std::bad_alloc(); }), std::bad_alloc);
  EXPECT_THROW(fail_to_load([] { throw std::logic_error("a bug"); }), std::logic_error);
  EXPECT_THROW(
      fail_to_load([] { TORCH_CHECK(false, "DefaultCPUAllocator: can't allocate memory"); }),
      std::bad_alloc);
}

}  // namespace

}  // namespace ergon::test
