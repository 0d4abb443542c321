#include "archive/archive.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/program.hpp"

namespace ergon::test {
namespace {

class Mpi : public ProgramTest {
 protected:
  void SetUp() override {
    if (std::string_view(ERGON_MPIRUN).empty()) GTEST_SKIP() << "This build has no MPI.";
    const auto rows = toy_rows("moons", 3000);
    rows.slice(0, 0, 60).select(1, 1).fill_(NAN);
    write_table(folder / "d.csv", {"x", "y"}, rows);
  }

  static std::string on(int ranks, const std::string& command) {
    return fmt::format("'{}' -n {} {}", ERGON_MPIRUN, ranks, command);
  }

  [[nodiscard]] nlohmann::json json_of(const std::string& line) const {
    const auto run = shell(line + " --json");
    EXPECT_EQ(run.status, 0) << line << "\n" << run.err;
    return run.json();
  }

  [[nodiscard]] Tensor weights(const std::string& model) const {
    return read_archive(folder.read(model), model).tensors.at("potential.network.weight1");
  }

  /// `launch` starts a command as two ranks.
  void expect_to_outlive_a_rank(const std::string& launch) const {
    ASSERT_EQ(shell(launch + train + "whole.pt").status, 0);
    folder.write("doomed.sh", fmt::format(R"(
if [ "$OMPI_COMM_WORLD_RANK" = 1 ]; then
  (until [ -s log ] || ! kill -0 $$; do sleep 0.01; done; kill -KILL $$) &
fi
exec {} m.pt --log log)",
                                          train));
    EXPECT_NE(shell(launch + "sh doomed.sh").status, 0);
    EXPECT_FALSE(std::filesystem::exists(folder / "m.pt"));

    std::filesystem::copy_file(folder / "m.pt.checkpoint", folder / "fewer.pt.checkpoint");
    EXPECT_THAT(shell(launch + train + "m.pt").err, HasSubstr("Resumed from the checkpoint."));
    EXPECT_TRUE(weights("m.pt").equal(weights("whole.pt")));
  }

  const std::string train =
      "ergon train d.csv --base gaussian --hidden 32,32 --steps 1500 --resume -o ";
};

TEST_F(Mpi, TwoAndFourRanksLearnWhatOneDoes) {
  const auto gain = [](const nlohmann::json& json) {
    return json["summary"]["gain"]["value"].get<double>();
  };
  const double alone = gain(json_of(train + "m.pt"));
  ASSERT_GT(alone, 0.8);
  for (const int ranks : {2, 4}) {
    const auto json = json_of(on(ranks, train + "m.pt"));
    EXPECT_EQ(json["settings"]["ranks"], ranks);
    EXPECT_NEAR(gain(json), alone, 0.03);
  }
  const auto base = [&](const std::string& line) {
    return json_of(line)["summary"]["validation_log_likelihood"]["value"].get<double>();
  };
  const std::string fit_base = "ergon train d.csv -o b.pt --steps 0";
  EXPECT_NEAR(base(on(3, fit_base)), base(fit_base), 0.01);
}

TEST_F(Mpi, ALoneRankTakesTheThreadsThatItWouldWithoutALauncher) {
  const auto threads = [&](const std::string& line) {
    return json_of("env -u OMP_NUM_THREADS " + line)["settings"]["threads"];
  };
  const std::string command = "ergon train d.csv -o b.pt --steps 0";
  EXPECT_EQ(threads(on(1, command)), threads(command));
}

TEST_F(Mpi, TasksCanBeSeparateJobs) {
  const auto run = shell(
      on(2, "env -u OMPI_COMM_WORLD_SIZE sh -c 'ergon train d.csv --steps 0 -o m$PMIX_RANK.pt'"));
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(json_of("ergon info m1.pt")["settings"]["ranks"], 1);
  EXPECT_EQ(
      json_of(
          "SLURM_STEP_ID=0 PMIX_RANK=1 ergon train d.csv --steps 0 -o m.pt")["settings"]["ranks"],
      1);
}

TEST_F(Mpi, RanksShareTheColumnsNetworks) {
  const std::string networks =
      "ergon train d.csv --base autoregressive --hidden 8 --steps 40 -o m.pt";
  const auto likelihood = [&](const std::string& line) {
    return json_of(line)["summary"]["validation_log_likelihood"]["value"].get<double>();
  };
  // With three ranks and two columns, one rank has no network.
  EXPECT_NEAR(likelihood(on(3, networks)), likelihood(networks), 0.03);
}

TEST_F(Mpi, RanksShareALog) {
  write_table(folder / "log.csv", {"t", "a", "b"}, curved_log(1000, 0));
  const std::string command = "ergon train log.csv --time t --hidden 32,32 --steps 400 -o m.pt";
  EXPECT_NEAR(json_of(on(2, command))["summary"]["gain"]["value"].get<double>(),
              json_of(command)["summary"]["gain"]["value"].get<double>(), 0.3);
}

TEST_F(Mpi, RanksShareAPredictor) {
  write_table(folder / "moons.csv", {"x", "y"}, toy_rows("moons", 1600));
  const std::string command = "ergon train moons.csv --target y --hidden 16 --steps 300 -o m.pt";
  const auto likelihood = [&](const std::string& line) {
    return json_of(line)["summary"]["validation_log_likelihood"]["value"].get<double>();
  };
  EXPECT_NEAR(likelihood(on(2, command)), likelihood(command), 0.1);
}

TEST_F(Mpi, AKilledRankEndsTheJobWhichThenResumes) {
  expect_to_outlive_a_rank(on(2, ""));
  EXPECT_THAT(shell(train + "fewer.pt").err, HasSubstr("with new chains"));
  EXPECT_GT(Model::load(folder / "fewer.pt").summary().gain.value, 0.8);
}

TEST_F(Mpi, SoDoesOneOnAnotherHost) {
  if (shell("unshare --map-root-user --net --pid --fork --mount-proc ip link add type veth")
          .status != 0)
    GTEST_SKIP() << "This machine gives no network namespaces.";
  const auto launch = fmt::format("'{}' ", ERGON_TWO_HOSTS);
  EXPECT_EQ(shell(launch + "hostname | sort").out, "host1\nhost2\n");
  expect_to_outlive_a_rank(launch);
}

TEST_F(Mpi, RanksShareAFoldersFiles) {
  std::filesystem::create_directory(folder / "parts");
  for (int i = 0; const auto& part : toy_rows("moons", 3000).split_with_sizes({2000, 1, 400, 599}))
    write_table(folder / fmt::format("parts/{}.parquet", i++), {"x", "y"}, part);
  ASSERT_EQ(shell("ergon train parts --target y --hidden 8 --steps 50 -o m.pt").status, 0);
  for (const auto* job : {"eval m.pt parts --rate 0.2", "predict m.pt parts"}) {
    const auto command = fmt::format("ergon {} --keep x -o out.parquet", job);
    const auto alone = json_of(command);
    const auto rows = read_table(folder / "out.parquet").rows;
    std::filesystem::remove(folder / "out.parquet");
    const auto shared = json_of(on(3, command));
    EXPECT_TRUE(near(read_table(folder / "out.parquet").rows, rows, 1e-9)) << job;
    for (const auto* key : {"rows", "log_likelihood", "alarms", "rmse", "coverage", "outside_rows"})
      EXPECT_NEAR(shared.value(key, 0.0), alone.value(key, 0.0), 1e-9) << key;
  }
  EXPECT_THAT(shell(on(5, "ergon eval m.pt parts")).err, HasSubstr("5 ranks cannot share 4 files"));
  EXPECT_THAT(shell(on(2, "ergon predict m.pt parts")).err, HasSubstr("may garble rows"));
  EXPECT_THAT(shell(on(2, "ergon eval m.pt parts --episodes e.csv")).err,
              HasSubstr("without a launcher"));
}

TEST_F(Mpi, RanksThatDisagreeAreRefused) {
  const auto run =
      shell(on(2, "sh -c 'exec ergon train d.csv -o m.pt --seed $OMPI_COMM_WORLD_RANK'"));
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, HasSubstr("the ranks differ in their data or options"));
  EXPECT_THAT(shell(on(2, "ergon train - -o m.pt") + " < d.csv").err,
              HasSubstr("Give the ranks a file"));
}

TEST_F(Mpi, CrfsReachTheSameObjective) {
  const auto noise = at::randint(4, {200, 6}, seeded_generator(0), at::kLong);
  std::string sequences;
  std::string table = "a,b,x\n";
  for (const auto& row : noise.unbind()) {
    const auto values = values_of<std::int64_t>(row);
    for (std::size_t t = 1; t < values.size(); ++t)
      sequences += fmt::format("{}\tw={}\n", values[t] + values[t - 1] > 3, values[t]);
    sequences += "\n";
    table +=
        fmt::format("{},{},{}\n", values[0] + values[1] > 3, values[0] + values[2] > 2, values[0]);
  }
  folder.write("s.txt", sequences);
  folder.write("t.csv", table);
  for (const auto* data : {"s.txt", "t.csv --labels a,b"}) {
    const auto fit = fmt::format("ergon fit crf {} -o c.pt", data);
    const double alone = json_of(fit)["objective"];
    EXPECT_NEAR(json_of(on(3, fit))["objective"].get<double>(), alone, 1e-6 * alone);
    EXPECT_NEAR(json_of(on(2, fit + " --method sml"))["objective"].get<double>(), alone,
                1e-2 * alone);
  }
}

}  // namespace
}  // namespace ergon::test
