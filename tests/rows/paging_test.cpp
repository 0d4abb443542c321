#include "evaluation/episodes.hpp"
#include "rows/model.hpp"
#include "tests/support/logs.hpp"

namespace ergon::test {
namespace {

constexpr double kMonday = 1738540800;
constexpr std::int64_t kDay = 288;  // In rows of five minutes.

/// Rows on a clock, from row `first` on.
Tensor dated(std::vector<Tensor> columns, std::int64_t first = 0, double step = 300) {
  columns.insert(columns.begin(),
                 kMonday + step * (first + at::arange(columns[0].numel(), at::kDouble)));
  return at::stack(columns, 1);
}

Model dated_model(const Tensor& rows) { return linear_model(rows, {.dates = {"x1"}}); }

struct Page {
  std::int64_t opened = 0;  ///< Rows.
  std::int64_t closed = -1;
  std::int64_t culprit = 0;
  std::string_view kind;
};

struct Pages : std::vector<Page> {
  std::vector<std::int64_t> learnt;

  /// The faults here are gross, so at this rate chance has no part.
  Pages(const Model& model, const Tensor& x, double rate = 1e-5) {
    const auto scorer = model.stored().scorer();
    scorer->page_at({rate});
    scorer->score(x, {});
    const auto paging = scorer->paging(0);
    for (std::int64_t row = 0; row < x.size(0); ++row) {
      const auto fields = values_of(paging.readings[row]);
      if (fields[Paging::kOpened] > 0) push_back({.opened = row, .kind = {}});
      if (fields[Paging::kClosed] > 0) at(std::llround(fields[Paging::kClosed]) - 1).closed = row;
      if (fields[Paging::kLearnt] > 0) learnt.push_back(row);
    }
    for (const auto& sign : paging.signs) {
      if (!sign.opens) continue;
      auto& page = at(sign.episode - 1);
      page.culprit = sign.column;
      page.kind = kTroubleNames.at(static_cast<std::size_t>(sign.trouble));
    }
  }

  [[nodiscard]] std::vector<std::int64_t> rows() const {
    std::vector<std::int64_t> all;
    std::ranges::transform(*this, std::back_inserter(all), &Page::opened);
    return all;
  }
};

std::vector<report::Episode> episodes_of(const std::vector<double>& anomalies,
                                         const std::vector<Paging::Sign>& signs) {
  const auto nothing = [](std::int64_t /*row*/) { return std::string(); };
  report::EpisodeBook book;
  book.add({.readings = at::zeros({std::ssize(anomalies), Paging::kFields}, at::kDouble),
            .signs = signs},
           {.series = {}, .anomalies = anomalies, .time = nothing, .series_name = nothing});
  return book.open();
}

const Model& steady_model() {
  static const auto model = linear_model(steady_log(4000, 0));
  return model;
}

TEST(Calendar, ANightlyJobIsNormalAtNightAlone) {
  const auto log = [](std::int64_t first, int seed) {
    const auto place = at::arange(7 * kDay).remainder(kDay);
    return dated({normals(7 * kDay, seed) + (60 + 3 * normals(7 * kDay, seed + 1)) * (place == 36)},
                 first);
  };
  const auto model = dated_model(log(0, 0));
  EXPECT_THAT(model.summary().notices, Contains(HasSubstr("cycle of 24 hours")));
  const auto later = log(7 * kDay, 2);
  EXPECT_THAT(Pages(model, later), IsEmpty());
  // One run comes at noon, and one fails to come.
  EXPECT_THAT(
      Pages(model, shifted(shifted(later, 1, kDay + 144, 1, 60), 1, 4 * kDay + 36, 1, -60), 1e-2)
          .rows(),
      testing::IsSupersetOf({kDay + 144, 4 * kDay + 36}));
}

TEST(Calendar, AJobMayStartALittleEarlyOrLate) {
  const auto log = [](std::int64_t first, int seed) {
    const auto starts = kDay * at::arange(21) + 35 + (3 * uniforms(21, seed + 1)).to(at::kLong);
    return dated({normals(21 * kDay, seed).index_add(0, starts, at::full({21}, 40, at::kDouble))},
                 first);
  };
  const auto model = dated_model(log(0, 0));
  EXPECT_THAT(Pages(model, shifted(log(21 * kDay, 2), 1, 1000, 1, 40)).rows(), ElementsAre(1000));
}

TEST(Calendar, AWeekdayIsJudgedAsThatWeekday) {
  const auto log = [](std::int64_t first, int seed) {
    return dated({normals(700, seed) + 30 * (at::arange(700).remainder(7) < 5)}, first, 86400);
  };
  const auto model = dated_model(log(0, 0));
  auto later = log(700, 1);
  EXPECT_NEAR(scalar(model.log_prob(later).mean()),
              -std::log(2 * std::numbers::pi * std::numbers::e) / 2, 0.15);
  later.slice(0, 2, std::nullopt, 70).select(1, 1) -= 30;
  EXPECT_THAT(Pages(model, later).rows(),
              ElementsAre(2, 72, 142, 212, 282, 352, 422, 492, 562, 632));
}

TEST(Calendar, AMachinesOwnCycleIsFoundAtAnyPhase) {
  const auto log = [](std::int64_t count, std::int64_t phase, int seed) {
    const auto time = at::arange(count, at::kDouble);
    return table_of({time, normals(count, seed) + 30 * ((time + phase).remainder(53) == 7)});
  };
  const auto model = linear_model(log(3000, 0, 0));
  EXPECT_THAT(model.summary().notices, Contains(HasSubstr("cycle of 53")));
  for (const std::int64_t phase : {0, 20})
    EXPECT_THAT(Pages(model, shifted(log(1000, phase, 1), 1, 500, 1, 30)).rows(), ElementsAre(500))
        << phase;
}

TEST(Calendar, NoiseHasNoCycle) {
  EXPECT_THAT(dated_model(dated({normals(6000, 0), normals(6000, 1).cumsum(0)})).summary().notices,
              Not(Contains(has_code("cycle"))));
}

TEST(Clock, AWalkMovesByTheRootOfTheTime) {
  const auto steps = [](int seed) { return normals(3000, seed).clamp(-3, 1.5).exp(); };
  const auto log = [&](int seed) {
    return table_of(
        {steps(seed).cumsum(0), (steps(seed).sqrt() * normals(3000, seed + 1)).cumsum(0)});
  };
  const auto rows = log(0);
  const auto model = linear_model(rows);
  const auto truth = -(2 * std::numbers::pi * std::numbers::e * steps(0)).log().mean() / 2;
  EXPECT_NEAR(scalar(model.log_prob(rows).slice(0, 5).mean() - truth), 0, 0.1);
  // After a long step, this would be ordinary.
  const auto soonest = steps(0).slice(0, 100).argmin().item<std::int64_t>() + 100;
  EXPECT_GT(scalar(model.anomaly(shifted(rows, 1, soonest, 3000 - soonest, 3))[soonest]), 2);
}

TEST(Clock, ATotalMayRestart) {
  const auto log = [](int seed) {
    return table_of(
        {at::arange(2000), (1 + uniforms(2000, seed)).view({-1, 100}).cumsum(1).flatten()});
  };
  const auto model = linear_model(log(0));
  const auto later = shifted(shifted(log(1), 1, 450, 1, 10), 1, 1250, 1, -10);
  EXPECT_THAT(Pages(model, later).rows(), ElementsAre(450, 1250));
  const auto scorer = model.stored().scorer();
  scorer->score(later, {});
  EXPECT_NEAR(scalar(scorer->blame(at::tensor({450L})).expected - later[449][1]), 1.5, 0.3);
}

TEST(Paging, AHealthyLogSeldomPages) {
  EXPECT_LE(Pages(steady_model(), steady_log(8000, 1), 1e-2).size(), 3);
}

TEST(Paging, EachKindOfFaultOpensOneEpisodeThatCloses) {
  const auto x = steady_log(1000, 1);
  const auto with = [&](const Tensor& values) {
    auto copy = x.clone();
    copy.narrow(0, 400, 200).select(1, 3).copy_(values);
    return copy;
  };
  const std::map<std::string_view, Tensor> faults{{"frozen", with(x[399][3])},
                                                  {"silent", with(at::tensor(NAN))},
                                                  {"shift", shifted(x, 3, 400, 200, 20)},
                                                  {"noise", with(10 * normals(200, 2))}};
  for (const auto& [kind, rows] : faults) {
    const Pages pages(steady_model(), rows);
    ASSERT_EQ(pages.size(), 1) << kind;
    EXPECT_THAT(pages[0].opened, AllOf(testing::Ge(400), testing::Lt(460))) << kind;
    EXPECT_THAT(pages[0].closed, AllOf(testing::Ge(600), testing::Lt(680))) << kind;
    EXPECT_EQ(pages[0].culprit, 3) << kind;
    if (kind == "frozen" || kind == "silent") EXPECT_EQ(pages[0].kind, kind);
  }
}

TEST(Paging, AFaultThatGoesOnStaysOpenAndHidesNoOther) {
  auto x = shifted(steady_log(6000, 1), 1, 100, 5900, -60);
  x = shifted(shifted(x, 1, 1000, 1, 25), 3, 4000, 1, 25);
  // It outlasts a gap too.
  x = shifted(x, 0, 2000, 4000, 500);
  const Pages pages(steady_model(), x);
  ASSERT_THAT(pages.rows(), ElementsAre(100, 1000, 4000));
  EXPECT_EQ(pages[0].closed, -1);
  EXPECT_LT(pages[1].closed, 1040);
  EXPECT_EQ(share(steady_model().anomaly(x).slice(0, 100) > 2), 1);
}

TEST(Paging, LostTrafficStaysLostThroughTheNight) {
  const auto log = [](std::int64_t first, double share, int seed) {
    const auto rows = at::arange(14 * kDay, at::kDouble);
    const auto traffic = 50 * (1 - (2 * std::numbers::pi * rows / kDay).cos());
    return dated({traffic * at::where(rows > kDay, share, 1.0) + normals(14 * kDay, seed)}, first);
  };
  const Pages pages(dated_model(log(0, 1, 0)), log(14 * kDay, 0.5, 1));
  ASSERT_THAT(pages, testing::SizeIs(1));
  EXPECT_EQ(pages[0].closed, -1);
}

TEST(Paging, NoiseThatGoesOnIsNotLearnt) {
  auto x = steady_log(4000, 1);
  x.slice(0, 500).select(1, 3) *= 3;
  const Pages pages(steady_model(), x, 1e-3);
  EXPECT_THAT(pages.learnt, IsEmpty());
  EXPECT_THAT(pages, Contains(testing::Field(&Page::closed, -1)));
}

TEST(Paging, APageInsideAnEpisodeNamesItsOwnColumn) {
  auto x = shifted(steady_log(600, 1), 1, 100, 500, 60);
  x.slice(0, 300).select(1, 3).fill_(0.5);
  const Pages pages(steady_model(), x, 1e-2);
  const auto scorer = steady_model().stored().scorer();
  scorer->score(x, {});
  const auto frozen = std::ranges::find(pages, "frozen", &Page::kind);
  ASSERT_NE(frozen, pages.end());
  EXPECT_EQ(scalar(scorer->blame(at::tensor({frozen->opened})).columns), 3);
}

TEST(Paging, EpisodesThatOverlapHaveTheirOwnPeaks) {
  const auto episodes = episodes_of({3, 20}, {{.row = 0, .episode = 1, .weight = 2.5},
                                              {.row = 1, .episode = 1, .weight = 2.5},
                                              {.row = 1, .episode = 2, .weight = 9}});
  EXPECT_THAT(episodes, ElementsAre(testing::Field(&report::Episode::peak, 3),
                                    testing::Field(&report::Episode::peak, 20)));
}

TEST(Paging, WhatOnlyFadesWasASpike) {
  const auto kind = [](Trouble trouble, double ripple) {
    std::vector<Paging::Sign> signs(30);
    for (std::int64_t row = 0; auto& sign : signs) {
      const auto weight = 9 - 0.2 * static_cast<double>(row) + (row % 2 == 0 ? ripple : 0);
      sign = {.row = row++, .episode = 1, .trouble = trouble, .weight = weight};
    }
    return episodes_of(std::vector(30, 9.0), signs).at(0).kind();
  };
  EXPECT_EQ(kind(Trouble::spike, 0), "spike");
  EXPECT_EQ(kind(Trouble::shift, 0), "spike");
  EXPECT_EQ(kind(Trouble::spike, 1), "noise");
  EXPECT_EQ(kind(Trouble::shift, 1), "shift");
}

TEST(Paging, AFirstFaultIsNeverCalledLearnt) {
  for (const double size : {5, 6, 7, 8, 10, 12}) {
    const auto x = shifted(steady_log(100, 1), 2, 50, 1, size);
    for (const double rate : {1e-3, 1e-4, 1e-6, 1e-9})
      EXPECT_THAT(Pages(steady_model(), x, rate).learnt, IsEmpty()) << size << " at " << rate;
  }
}

TEST(Paging, AWildValueLeavesAWeeklyLogsStateSound) {
  const auto model = dated_model(dated({normals(200, 0)}, 0, 7 * 86400));
  const auto later = shifted(dated({normals(200, 1)}, 200, 7 * 86400), 1, 20, 1, 1e100);
  EXPECT_GT(scalar(model.anomaly(shifted(later, 1, 150, 1, 30))[150]), 2);
}

TEST(Paging, WhatHasComeAndGoneThreeTimesPagesOnlyIfItIsWorse) {
  auto x = steady_log(3000, 1);
  x.slice(0, 200, 1400, 200).select(1, 3) += 40;
  const Pages pages(steady_model(), shifted(x, 3, 1600, 1, 200));
  EXPECT_THAT(pages.rows(), ElementsAre(200, 400, 600, 1600));
  EXPECT_THAT(pages.learnt, testing::IsSupersetOf({800, 1000, 1200}));

  // To last far longer is to be worse.
  x = steady_log(3000, 1);
  for (const std::int64_t first : {200, 400, 600, 800}) x = shifted(x, 3, first, 30, 20);
  const Pages longer(steady_model(), shifted(x, 3, 1000, 2000, 20));
  ASSERT_THAT(longer.rows(), ElementsAre(200, 400, 600, testing::Gt(1000)));
  EXPECT_EQ(longer[3].closed, -1);
}

TEST(Paging, AnOutageKeepsItsAlarmOnceItIsLearnt) {
  for (const double value : {0.5, std::nan("")}) {
    auto x = steady_log(2000, 1);
    for (const std::int64_t first : {200, 500, 800, 1100, 1400})
      x.narrow(0, first, 100).select(1, 3).fill_(value);
    EXPECT_THAT(Pages(steady_model(), x, 1e-2).learnt, Contains(1490)) << value;
    EXPECT_EQ(share(steady_model().anomaly(x).slice(0, 1450, 1500) > 2), 1) << value;
  }
}

TEST(Paging, ACategoryThatGoesEmptyPages) {
  const auto log = [](int seed) {
    return table_of({at::arange(3000), at::arange(3000).floor_divide(100).remainder(2),
                     normals(3000, seed), normals(3000, seed + 1)});
  };
  const auto model = linear_model(log(0));
  const Pages pages(model, shifted(log(2), 1, 1000, 300, NAN));
  ASSERT_THAT(pages, testing::SizeIs(1));
  EXPECT_THAT(pages[0].opened, AllOf(testing::Ge(1000), testing::Lt(1060)));
  EXPECT_EQ(pages[0].culprit, 1);
  EXPECT_EQ(pages[0].kind, "silent");
}

TEST(Paging, BurstsAndConstantsGetScoresOfASensibleSize) {
  const auto log = [](int seed) {
    return table_of({at::arange(3000), (uniforms(3000, seed).pow(-0.7)).floor(), at::zeros({3000}),
                     normals(3000, seed + 1)});
  };
  const auto model = linear_model(log(0));
  EXPECT_LT(share(model.anomaly(log(2)) > 3), 0.01);
  for (const double amount : {1.0, 1e9, 1e300}) {
    const auto anomaly = model.anomaly(shifted(log(2), 2, 500, 1, amount));
    EXPECT_THAT(scalar(anomaly[500]), AllOf(testing::Gt(5), testing::Lt(1500))) << amount;
    EXPECT_LT(share(anomaly.slice(0, 550) > 3), 0.01) << amount;
  }
}

TEST(Paging, AStateSaysWhenAnEpisodeOpensAndCloses) {
  const auto x = shifted(steady_log(100, 1), 2, 50, 1, 40);
  const Pages pages(steady_model(), x);
  ASSERT_THAT(pages.rows(), ElementsAre(50));
  LogState state(steady_model(), 1e-5);
  for (std::int64_t row = 0; row < x.size(0); ++row) {
    const auto reading = state.step(x[row]);
    EXPECT_EQ(reading.opened, row == 50 ? 1 : 0);
    EXPECT_EQ(reading.closed, row == pages[0].closed ? 1 : 0);
    EXPECT_EQ(reading.episode, row >= 50 && row < pages[0].closed ? 1 : 0);
    EXPECT_EQ(reading.kind, row == 50 ? "spike" : "");
    EXPECT_EQ(reading.culprit, row == 50 ? 2 : -1);
  }
}

}  // namespace

}  // namespace ergon::test
