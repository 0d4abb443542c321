#include <ATen/Parallel.h>

#include <future>

#include "core/cores.hpp"
#include "io/table_reader.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

class Threads : public testing::Test {
 protected:
  ~Threads() override { at::set_num_threads(1); }

  /// The callers go first, so that they meet at whatever is worked out on first use.
  static void expect_callers_agree(const std::function<Tensor()>& call) {
    std::array<std::future<Tensor>, 3> callers;
    for (auto& caller : callers) caller = std::async(std::launch::async, call);
    const auto alone = call();
    for (auto& caller : callers) EXPECT_TRUE(caller.get().allclose(alone, 1e-9, 1e-9, true));
  }

  static void expect_counts_agree(const std::function<Tensor()>& call, double tolerance) {
    const auto on_one = call();
    at::set_num_threads(3);
    EXPECT_TRUE(near(call(), on_one, tolerance));
    at::set_num_threads(1);
  }

  static std::vector<Sequence> sequences() {
    std::vector<Sequence> all(200);
    for (std::size_t i = 0; i < 6 * all.size(); ++i) {
      all[i / 6].labels.push_back(std::to_string(i * i % 7 % 3));
      all[i / 6].items.push_back(
          {{.name = std::to_string(i % 7)}, {.name = std::to_string(i % 11)}});
    }
    return all;
  }

  Scratch folder;
  Tensor images = at::rand({4, 1, 40, 40}, seeded_generator(0));
};

TEST_F(Threads, ShareAModel) {
  moons_model().save(folder / "m.pt");
  const auto x = toy_rows("moons", 12, 1);
  x.slice(0, 0, 4).select(1, 0).fill_(NAN);
  for (const auto& model : {Model::load(folder / "m.pt"), fit(toy_rows("moons", 100), {}).model}) {
    expect_callers_agree([&] {
      return at::column_stack({model.p_value(x), model.energy(x), model.score(x),
                               model.impute(x).mean, model.sample(12)});
    });
  }
}

TEST_F(Threads, KeepToTheLowestQuotaAboveTheirCgroup) {
  EXPECT_EQ(cgroup_cores(folder.path()), HUGE_VAL);
  for (const auto* name : {"proc/self", "sys/fs/cgroup/jobs/mine", "sys/fs/cgroup/cpu,cpuacct"})
    std::filesystem::create_directories(folder / name);
  folder.write("proc/self/cgroup", "0::/jobs/mine\n");
  folder.write("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
  folder.write("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  EXPECT_EQ(cgroup_cores(folder.path()), 2.5);

  // A container under version 1 sees its own group as the root.
  folder.write("proc/self/cgroup", "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a\n");
  folder.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "150000\n");
  folder.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n");
  EXPECT_EQ(cgroup_cores(folder.path()), 3);
}

TEST_F(Threads, AreSharedAmongAMachinesRanks) {
  setenv("MPI_LOCALNRANKS", "4096", 1);
  at::set_num_threads(2);
  EXPECT_EQ(default_threads(), 1);
  unsetenv("MPI_LOCALNRANKS");
}

TEST_F(Threads, ReadAheadAndWriteBehindInOrder) {
  at::set_num_threads(2);
  const auto rows = at::arange(400000, at::kDouble).view({-1, 2});
  for (const auto& [name, first] :
       {std::pair("long.csv", "line 2"), std::pair("long.parquet", "row 1")}) {
    write_table(folder / name, {"a", "b"}, rows);
    io::RowReader reader({.path = folder / name}, {"a", "b"}, {});
    std::vector<Tensor> blocks;
    while (const auto block = reader.next()) {
      EXPECT_EQ(reader.place(0) == first, blocks.empty());
      blocks.push_back(block->rows);
    }
    EXPECT_GT(blocks.size(), 1);
    EXPECT_TRUE(at::cat(blocks).equal(rows));
  }
}

TEST_F(Threads, ShareATagger) {
  const auto data = sequences();
  const auto tagger = fit_tagger(data, {.hidden = {4}, .steps = 5});
  expect_callers_agree([&] { return at::tensor(tagger.explain(data[0].items).marginals[2]); });
}

TEST_F(Threads, ShareAnImagePrior) {
  const auto prior = train_on_images(images.unbind(), {.crop = 8, .steps = 0});
  expect_callers_agree([&] { return prior.score(images); });
  expect_counts_agree([&] { return prior.score(images); }, 1e-4);
}

TEST_F(Threads, GiveTheSameMarginals) {
  const auto x = toy_rows("moons", 100, 1).index_fill(1, at::tensor({std::int64_t{0}}), NAN);
  expect_counts_agree([&] { return moons_model().energy(x); }, 1e-6);
}

TEST_F(Threads, ReachTheSameField) {
  const auto rows = (toy_rows("moons", 600) > 0.3).to(at::kDouble);
  const FitOptions options{
      .family = "mrf", .levels = {{"a", "b"}, {"a", "b"}}, .method = "sml", .steps = 20};
  expect_counts_agree([&] { return fit(rows, options).model.energy(rows); }, 1e-6);
}

TEST_F(Threads, ReachTheSameCrfs) {
  const auto likelihood = [](const Summary& summary) {
    return at::tensor(summary.fit.value_or(Fit()).log_likelihood);
  };
  expect_counts_agree([&] { return likelihood(fit_tagger(sequences()).summary()); }, 1e-3);

  const auto x = toy_rows("moons", 600);
  const auto rows = at::cat({x, x.flip(1).sin() > 0.4 * x}, 1);
  const FitOptions options{
      .family = "crf", .levels = {{}, {}, {"a", "b"}, {"a", "b"}}, .labels = {"x3", "x4"}};
  expect_counts_agree([&] { return likelihood(fit(rows, options).summary); }, 1e-3);
}

}  // namespace
}  // namespace ergon::test
