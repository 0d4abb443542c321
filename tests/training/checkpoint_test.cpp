
#include "training/checkpoint.hpp"

#include "tests/support/logs.hpp"

namespace ergon::test {
namespace {

class Checkpoints : public testing::Test {
 protected:
  Checkpoints() {
    rows.select(1, 0).slice(0, 0, 600, 5).fill_(NAN);
    options.checkpoint = folder / "run.checkpoint";
    options.resume = true;
  }

  TrainResult train_until(std::int64_t step) const {
    auto stopping = options;
    stopping.progress = [step](const Progress& progress) {
      return progress.stage != "training" || progress.done < step;
    };
    return train(rows, stopping);
  }

  Scratch folder;
  Tensor rows = toy_rows("moons", 600);
  TrainOptions options{.columns = {"x", "y"}, .hidden = {16, 16}};
};

TEST_F(Checkpoints, AResumedRunEndsAsAnUnbrokenOneDoes) {
  const auto unbroken = train(rows, {.columns = options.columns, .hidden = options.hidden});
  const auto steps = unbroken.summary.steps;
  for (const auto step : {std::int64_t{1}, std::int64_t{20}, std::int64_t{133}, steps - 5}) {
    EXPECT_EQ(train_until(step).summary.steps, step);
  }
  // The second time, the checkpoint is that of a finished run.
  for (int time = 0; time < 2; ++time) {
    const auto resumed = train(rows, options);
    EXPECT_EQ(resumed.model.describe(), unbroken.model.describe());
    EXPECT_TRUE(resumed.model.energy(rows).equal(unbroken.model.energy(rows)));
  }
}

TEST_F(Checkpoints, ALogResumesToo) {
  rows = curved_log(800, 0);
  options.columns = {"t", "a", "b"};
  options.time = "t";
  options.steps = 300;
  const auto unbroken = train(
      rows, {.columns = options.columns, .hidden = options.hidden, .steps = 300, .time = "t"});
  EXPECT_EQ(train_until(100).summary.steps, 100);
  EXPECT_GT(unbroken.summary.gain.value, 0);
  EXPECT_TRUE(train(rows, options).model.anomaly(rows).equal(unbroken.model.anomaly(rows)));
}

TEST_F(Checkpoints, APredictorResumesToo) {
  options.targets = {"y"};
  options.steps = 200;
  const auto unbroken = train(
      rows, {.columns = options.columns, .hidden = options.hidden, .steps = 200, .targets = {"y"}});
  EXPECT_EQ(train_until(100).summary.steps, 100);
  EXPECT_TRUE(
      train(rows, options).model.predict(rows).high.equal(unbroken.model.predict(rows).high));
}

TEST_F(Checkpoints, WhatWasFittedComesFromTheFile) {
  train_until(5);
  ProgressReporter silent(nullptr, nullptr);
  Checkpoint checkpoint(options, silent);
  EXPECT_EQ(checkpoint.kept("transforms", nullptr).size(), 2U);
  const auto whitening = at::zeros({2, 2}, at::kDouble);
  checkpoint.keep("schema", {{"whitening", whitening}});
  EXPECT_GT(scalar(whitening.det()), 0);
}

TEST_F(Checkpoints, NameWhatHasChanged) {
  train_until(5);
  const auto refused = [&](const Tensor& data, const TrainOptions& settings) {
    return refusal([&] { std::ignore = train(data, settings); });
  };
  auto changed = options;
  changed.seed = 9;
  changed.sampler = "ula";
  EXPECT_THAT(
      refused(rows, changed),
      AllOf(HasSubstr(fmt::format("seed was {} and is now {}", shifted_seed(0), shifted_seed(9))),
            HasSubstr("sampler was \"mala\"")));
  EXPECT_THAT(refused(rows.slice(0, 1), options), HasSubstr("rows was 600 and is now 599"));
  rows[7][1] += 1e-9;
  EXPECT_THAT(refused(rows, options), HasSubstr("the data in column \"y\" has changed"));
  EXPECT_THAT(refusal([&] { std::ignore = Model::load(options.checkpoint); }),
              HasSubstr("not a model"));
}

TEST_F(Checkpoints, ADamagedOneIsRefused) {
  train_until(5);
  auto bytes = folder.read("run.checkpoint");
  bytes[bytes.size() / 2] ^= 1;
  folder.write("run.checkpoint", bytes);
  EXPECT_THAT(refusal([&] { train_until(9); }), HasSubstr("checksum"));
}

TEST(TimeLimit, AnExpiredOneStillGivesANormalisedModel) {
  const auto [model, summary] =
      train(toy_rows("moons", 600), {.time_limit = std::chrono::seconds(0)});
  EXPECT_EQ(summary.stop_reason, StopReason::time_limit);
  EXPECT_EQ(summary.steps, 1);
  EXPECT_TRUE(summary.log_z.trusted);
}

TEST_F(Checkpoints, AnOptionThatWasDroppedIsNamed) {
  options.bounds = {"x=-9:9"};
  train_until(5);
  options.bounds = {};
  EXPECT_THAT(refusal([&] { train_until(9); }),
              AllOf(HasSubstr("bounds was"), HasSubstr("is now unset")));
}

}  // namespace
}  // namespace ergon::test
