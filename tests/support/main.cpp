#include <ATen/Parallel.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <string>

namespace {

/// A filter for the suites whose files are in tests/`folder`.
std::string suites_in(const std::string& folder) {
  const auto& tests = *testing::UnitTest::GetInstance();
  std::string filter;
  for (int i = 0; i < tests.total_test_suite_count(); ++i) {
    const auto& suite = *tests.GetTestSuite(i);
    if (std::filesystem::path(suite.GetTestInfo(0)->file()).parent_path().filename() == folder) {
      filter += std::string(suite.name()) + ".*:";
    }
  }
  return filter;
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  at::set_num_threads(1);
  const std::string option = "--folder=";
  if (argc == 2 && std::string(argv[1]).starts_with(option)) {
    GTEST_FLAG_SET(filter, suites_in(argv[1] + option.size()) + "-*Chromium:*/cuda");
  }
  const int status = RUN_ALL_TESTS();
  return testing::UnitTest::GetInstance()->test_to_run_count() == 0 ? 1 : status;
}
