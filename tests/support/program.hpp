#pragma once

#include <sys/wait.h>
#include <unistd.h>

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

  /// The page once Chromium has run it. `data-inked` counts the canvases with ink inside their
  /// axes.
  [[nodiscard]] std::string drawn_page(const std::string& name) const {
    folder.write("probe.html", folder.read(name) + R"(<script>
    document.body.dataset.inked = [...document.querySelectorAll("canvas")].filter((c) =>
      c.getContext("2d").getImageData(c.width * 0.25, 16, c.width * 0.6, c.height - 60).data.some(Boolean)).length;
    </script>)");
    const auto run =
        shell(fmt::format("timeout 120 chromium --headless --disable-gpu --disable-quic "
                          "--no-first-run --disable-background-networking "
                          "--disable-component-update --disable-sync --user-data-dir=profile {} "
                          "--virtual-time-budget=10000 --dump-dom probe.html",
                          geteuid() == 0 ? "--no-sandbox" : ""));
    EXPECT_EQ(run.status, 0) << run.err;
    return run.out;
  }

  Scratch folder;
};

}  // namespace ergon::test
