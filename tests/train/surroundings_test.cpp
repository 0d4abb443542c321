#include "core/device.hpp"
#include "tests/support/program.hpp"

namespace ergon::test {
namespace {

class Surroundings : public ProgramTest {
 protected:
  void SetUp() override { write_table(folder / "d.csv", {"a", "b,é"}, toy_rows("moons", 100)); }

  [[nodiscard]] nlohmann::json fitted_with(const std::string& config) const {
    folder.write("c.toml", config);
    return shell("ergon fit normal d.csv -o m.pt --config c.toml --json").json();
  }
};

TEST_F(Surroundings, AnOutputThatNamesADescriptorGoesThroughIt) {
  for (const auto* output :
       {"/dev/fd/1 >>log", "/proc/self/fd/3 3>>log", "link 3>>log", "/dev/stderr 2>>log"}) {
    const auto run = shell(fmt::format(
        "echo earlier >log; ln -sf /dev/fd/3 link; ergon toy moons -n 2 -q -o {}", output));
    EXPECT_EQ(run.status, 0) << output;
    EXPECT_THAT(folder.read("log"), testing::MatchesRegex("earlier\nx,y\n[-0-9.,e]+\n[-0-9.,e]+\n"))
        << output;
  }
  EXPECT_THAT(complaint("ergon toy moons -o /dev/fd/0 <d.csv"), HasSubstr("cannot write"));
  EXPECT_THAT(folder.read("d.csv"), testing::StartsWith("a,"));
  ASSERT_EQ(shell("echo earlier >log; ergon train d.csv --steps 5 --log /dev/fd/3 -o /dev/fd/4 "
                  "3>>log 4>m.pt")
                .status,
            0);
  EXPECT_THAT(folder.read("log"), testing::StartsWith("earlier\n{"));
  EXPECT_EQ(Model::load(folder / "m.pt").columns().size(), 2);
}

TEST_F(Surroundings, AConfigurationIsToml) {
  for (const auto* config :
       {"ignore = [\n  \"b\\\\,\\u00e9\",  # the second\n]\n", "[fit.normal]\ncolumns = ['a']\n"})
    EXPECT_EQ(fitted_with(config)["columns"], nlohmann::json::array({"a"})) << config;
  EXPECT_EQ(fitted_with("[prior]\nmean = [1_000.0]\ncount = 1e30\n")["parameters"]["mean"][0],
            1000);
  EXPECT_THAT(fitted_with("ignore = [\n\"a\", # no end\n")["error"],
              HasSubstr("is not valid TOML"));
  EXPECT_THAT(fitted_with("\nignore = ['b\\,é', 2020.10]")["error"],
              HasSubstr("no column \"2020.10\""));
  EXPECT_THAT(fitted_with("columns = é\n")["error"], HasSubstr("line 1, is not valid TOML"));
  EXPECT_THAT(fitted_with("[solve]\nseed = 1\n")["error"], HasSubstr("unknown key"));
}

TEST_F(Surroundings, TasksThatMpiDoesNotJoinAreRefused) {
  for (const auto* tasks : {"SLURM_STEP_NUM_TASKS=4", "PMI_SIZE=4 PMI_RANK=0"}) {
    const auto run = shell(fmt::format("{} ergon train d.csv -o m.pt", tasks));
    EXPECT_EQ(run.status, 2) << run.err;
    EXPECT_THAT(run.err,
                testing::AnyOf(AllOf(HasSubstr("started 4 tasks"), HasSubstr("--mpi=pmix")),
                               HasSubstr("built without MPI")));
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "m.pt"));
  // A batch script has tasks, but no step.
  EXPECT_EQ(shell("SLURM_NTASKS=4 ergon train d.csv -o m.pt --steps 0").status, 0);
}

TEST_F(Surroundings, MoreThreadsThanCoresGetAWarning) {
  EXPECT_THAT(shell("ergon toy moons -n 1 -o t.csv --threads 1000").err,
              HasSubstr("--map-by slot:PE=1000"));
  EXPECT_EQ(shell("ergon toy moons -n 1 -o t.csv --threads 1").err, "");
}

TEST_F(Surroundings, AnItemNeedsNoAttributes) {
  folder.write("train.txt", "A\tw=a\nB\nC\tw=b\n\t\nA\tw=a\n");
  folder.write("new.txt", "\tw=a\n\t\n\tw=b\n\n");
  ASSERT_EQ(shell("ergon fit crf train.txt -o m.pt --c2 0.01").status, 0);
  EXPECT_EQ(shell("ergon tag m.pt new.txt").out, "A\nB\nC\n\n");
  EXPECT_EQ(shell("ergon tag m.pt train.txt").out, "A\nB\nC\n\nA\n\n");
}

TEST_F(Surroundings, NamedDatesInALocalFormAreNotTakenForCategories) {
  std::string text = "start,y\n";
  for (int minute = 0; minute < 60; ++minute)
    text += fmt::format("23.03.2019 20:{:02},{}\n", minute, minute % 7);
  folder.write("t.csv", text);
  EXPECT_THAT(shell("ergon train t.csv --target y --columns start --steps 1 -o m.pt --json")
                  .json()["dates"],
              ElementsAre("start"));
}

TEST_F(Surroundings, ALevelCalledNaStaysALevel) {
  folder.write("n.bif",
               "variable a { type discrete [2] {NA, EU}; }\nprobability (a) { table 0.9, 0.1; }\n");
  folder.write("n.csv", "a\nNA\nNA\n");
  ASSERT_EQ(shell("ergon fit network n.bif -o m.pt").status, 0);
  EXPECT_NEAR(shell("ergon eval m.pt n.csv --json").json()["log_likelihood"], std::log(0.9), 1e-12);
}

TEST(FullPrecision, TurnsTf32OffAndThenRestoresIt) {
  const auto convolutions = [] {
    return at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::CONV);
  };
  ASSERT_EQ(convolutions(), at::Float32Precision::TF32);
  {
    const auto outer = precision_on(at::kCUDA);
    std::ignore = precision_on(at::kCUDA);
    EXPECT_EQ(convolutions(), at::Float32Precision::IEEE);
  }
  EXPECT_EQ(convolutions(), at::Float32Precision::TF32);
}

TEST_F(Surroundings, SaysWhyADeviceCannotBeUsed) {
  EXPECT_THAT(complaint("ergon train d.csv -o m.pt --device gpu"), HasSubstr("Choose cpu, cuda"));
  EXPECT_THAT(complaint("ergon train d.csv -o m.pt --device cuda:99"),
              HasSubstr("cannot use cuda:99"));
  EXPECT_THAT(complaint("ergon fit normal d.csv -o m.pt --device cuda"),
              HasSubstr("only train, eval and sample"));
}

}  // namespace
}  // namespace ergon::test
