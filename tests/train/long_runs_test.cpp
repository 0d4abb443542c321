#include <sstream>

#include "archive/archive.hpp"
#include "tests/support/program.hpp"

namespace ergon::test {
namespace {

class LongRuns : public ProgramTest {
 protected:
  LongRuns() { write_table(folder / "d.csv", {"x", "y"}, toy_rows("moons", 1000)); }

  /// Starts `command`, and signals it once it has logged a check. A background job would ignore
  /// SIGINT, so the job that waits is the one in the background.
  [[nodiscard]] Run signalled(const std::string& command, const std::string& signal) const {
    return shell(
        fmt::format("rm -f log; sh -c '(until [ -s log ] || ! kill -0 $$; do sleep 0.01; done; "
                    "kill -{} $$) & exec {} --log log'",
                    signal, command));
  }

  [[nodiscard]] Tensor weights(const std::string& model) const {
    return read_archive(folder.read(model), model).tensors.at("potential.network.weight1");
  }
};

TEST_F(LongRuns, SurviveSignalsAndEndWithTheSameWeights) {
  const std::string train =
      "ergon train d.csv --base gaussian --hidden 32,32 --steps 900 --resume -o ";
  ASSERT_EQ(shell(train + "whole.pt").status, 0);
  for (const auto* signal : {"INT", "TERM", "HUP"}) {
    EXPECT_EQ(signalled(train + "m.pt", signal).status, 130);
    EXPECT_EQ(Model::load(folder / "m.pt").summary().stop_reason, StopReason::interrupted);
  }
  EXPECT_EQ(signalled(train + "m.pt", "KILL").status, 137);
  EXPECT_THAT(
      shell(train + "m.pt --seed 1").err,
      HasSubstr(fmt::format("seed was {} and is now {}", shifted_seed(0), shifted_seed(1))));
  EXPECT_THAT(shell(train + "m.pt").err, HasSubstr("Resumed"));
  EXPECT_TRUE(weights("m.pt").equal(weights("whole.pt")));
  EXPECT_FALSE(std::filesystem::exists(folder / "m.pt.checkpoint"));
}

TEST_F(LongRuns, ResumeOverTheColumnsNetworks) {
  const std::string train =
      "ergon train d.csv --base autoregressive --hidden 8,8 --steps 600 --resume -o ";
  ASSERT_EQ(shell(train + "whole.pt").status, 0);
  EXPECT_EQ(signalled(train + "m.pt", "TERM").status, 130);
  EXPECT_THAT(shell(train + "m.pt").err, AllOf(HasSubstr("Resumed"), Not(HasSubstr("networks"))));
  const auto x = toy_rows("moons", 50, 1);
  EXPECT_TRUE(
      Model::load(folder / "m.pt").energy(x).equal(Model::load(folder / "whole.pt").energy(x)));
}

TEST_F(LongRuns, AFailedWriteLeavesTheEarlierModelWhole) {
  moons_model().save(folder / "m.pt");
  const auto before = folder.read("m.pt");
  // With no folder for it, the thread sanitizer does without a scratch file that the limit would
  // cut.
  const std::string small_files = "ulimit -f 20; TMPDIR=none ";
  EXPECT_THAT(complaint(small_files + "ergon train d.csv -o m.pt --steps 5 -q"),
              HasSubstr("cannot write m.pt"));
  EXPECT_THAT(complaint(small_files + "ergon sample m.pt -n 5000 -o s.parquet -q"),
              HasSubstr("cannot write s.parquet"));
  EXPECT_EQ(folder.read("m.pt"), before);
  EXPECT_EQ(shell("ls").out, "d.csv\nm.pt\n");
}

TEST_F(LongRuns, TakeAConfigurationAndWriteALog) {
  folder.write("run.toml",
               "steps = 45\nlearning_rate = 0.002\nhidden = [8, 4]\n[train]\nseed = 3\ncolumns = "
               "[\"y\", \"x\"]\n");
  const auto run = shell(
      "ergon train d.csv -o m.pt --config run.toml --seed 4 --log log --time-limit 600 --json");
  ASSERT_EQ(run.status, 0) << run.err;
  const auto json = run.json();
  EXPECT_EQ(json["summary"]["steps"], 45);
  EXPECT_EQ(json["settings"]["learning_rate"], 0.002);
  EXPECT_EQ(json["settings"]["seed"], shifted_seed(4));
  EXPECT_EQ(json["architecture"]["hidden"], nlohmann::json({8, 4}));
  EXPECT_EQ(json["columns"], nlohmann::json({"y", "x"}));

  std::istringstream log(folder.read("log"));
  nlohmann::json line;
  log >> line;
  EXPECT_EQ(line["step"], 20);
  EXPECT_EQ(line["validation_log_likelihood"], json["summary"]["curve"][1]["validation"]);

  folder.write("bad.toml", "stepz = 45\n");
  EXPECT_THAT(complaint("ergon train d.csv -o m.pt --config bad.toml"),
              HasSubstr("bad.toml: unknown key stepz"));
}

TEST_F(LongRuns, AnInterruptedRunLeavesAFinishedModelAndResumes) {
  ASSERT_EQ(shell("ergon train d.csv -o m.pt --hidden 32,32 --steps 50").status, 0);
  const auto before = folder.read("m.pt");
  const std::string again = "ergon train d.csv --init m.pt -o m.pt --steps 1500 --resume";
  EXPECT_EQ(signalled(again, "TERM").status, 130);
  EXPECT_EQ(folder.read("m.pt"), before);
  EXPECT_EQ(Model::load(folder / "m.pt.partial").summary().stop_reason, StopReason::interrupted);
  EXPECT_THAT(shell(again).err, HasSubstr("Resumed"));
  EXPECT_EQ(Model::load(folder / "m.pt").summary().steps, 1500);
  EXPECT_EQ(shell("ls").out, "d.csv\nlog\nm.pt\n");
}

TEST_F(LongRuns, AClosedPipeLeavesNoTemporaryFile) {
  moons_model().save(folder / "m.pt");
  const auto run = shell(
      "ergon toy moons -n 50000 -o d.csv >/dev/null; ergon eval m.pt d.csv -o - --episodes e.csv "
      "-q | head -1 >/dev/null; ls");
  EXPECT_EQ(run.out, "d.csv\nm.pt\n");
  EXPECT_EQ(run.err, "");
}

}  // namespace
}  // namespace ergon::test
