#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "ergon/io.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {

/// Runs the ergon program in a scratch folder.
class ProgramTest : public testing::Test {
 protected:
  struct Run {
    int status = 0;
    std::string out;
    std::string err;

    [[nodiscard]] nlohmann::json json() const { return nlohmann::json::parse(out); }
  };

  /// `line` is a shell command, with ergon on its PATH.
  Run shell(const std::string& line) const {
    const auto command = fmt::format(
        "cd '{}' && PATH='{}':$PATH && ({}) >.out 2>.err </dev/null", folder.path().string(),
        std::filesystem::path(ERGON_PROGRAM).parent_path().string(), line);
    const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
    return {.status = WEXITSTATUS(status), .out = folder.read(".out"), .err = folder.read(".err")};
  }

  /// The one line that a command with bad input prints.
  [[nodiscard]] std::string complaint(const std::string& line) const {
    const auto run = shell(line);
    EXPECT_EQ(run.status, 2) << line << "\n" << run.err;
    EXPECT_THAT(run.err, testing::MatchesRegex("ergon: [^\n]*\n")) << line;
    EXPECT_EQ(run.out, "");
    return run.err;
  }

  Scratch folder;
};

}  // namespace ergon::test
