#include "columns/rule_search.hpp"
#include "tests/support/columns.hpp"

namespace ergon::test {
namespace {

constexpr std::int64_t kRows = 1000;
constexpr double kDay = DatePart::kDay;

Rules rules_of(const Tensor& x, std::vector<ColumnSpec> columns = {}) {
  columns.resize(x.size(1));
  auto generator = seeded_generator(0);
  return find_rules(x, columns, choose_transforms(x, columns, Encoding::full, generator));
}

std::vector<std::string> texts_of(const Rules& rules) {
  std::vector<std::string> texts;
  for (const auto& rule : rules.all()) texts.push_back(rule.text({"a", "b", "c", "d"}));
  return texts;
}

Tensor whole(double count, std::uint64_t seed) { return (count * uniforms(kRows, seed)).floor(); }

/// Each column in an order of its own, which breaks any rule between them.
Tensor shuffled(const Tensor& x) {
  return x.gather(0, at::rand(x.sizes(), seeded_generator(9)).argsort(/*stable=*/true, 0));
}

TEST(Rules, IndependentColumnsHaveNone) {
  for (std::uint64_t seed = 0; seed < 2000; seed += 20) {
    const auto count = std::int64_t{100} << (seed / 20 % 4);
    const auto uniform = [&](std::uint64_t column) { return uniforms(count, seed + column); };
    const auto x = table_of(
        {(3 * uniform(0)).floor(), (40 * uniform(1).square()).floor(), uniform(2) < 0.03,
         (360 * uniform(3)).round(), (10 * uniform(4)).round(), (9 + 50 * uniform(5)).round(1),
         normals(count, seed + 6).masked_fill(uniform(7) < 0.2, NAN),
         kDay * (400 * uniform(8)).floor(), kDay * (390 + 400 * uniform(9)).floor()});
    std::vector<ColumnSpec> columns(9);
    columns[0].levels = 3;
    columns[7].is_date = columns[8].is_date = true;
    // Copies are no more evidence than their rows.
    EXPECT_THAT(rules_of(seed % 3 == 0 ? x.repeat({5, 1}) : x, columns).all(), IsEmpty()) << seed;
  }
}

TEST(Rules, AChainOfLookupsIsKeptFromEitherEnd) {
  const auto town = whole(60, 0);
  const auto x = table_of({(town / 20).floor(), town, (town / 4).floor(), normals(kRows, 1)});
  const auto rules = rules_of(
      x, {{.name = "a", .levels = 3}, {.name = "b", .levels = 60}, {.name = "c", .levels = 15}});
  EXPECT_THAT(texts_of(rules), ElementsAre(R"("b" determines "c")", R"("c" determines "a")"));
  const auto wrong = shuffled(x);
  EXPECT_TRUE(rules.kept(wrong).select(1, 0).equal((wrong.select(1, 1) / 20).floor()));
  const auto is_free = (at::arange(4) > 0).expand_as(x);
  const auto kept = rules.kept(wrong, is_free);
  EXPECT_TRUE(kept.select(1, 0).equal(wrong.select(1, 0)));
  EXPECT_FALSE(rules.broken(kept).any().item<bool>());
}

TEST(Rules, AMissingKeyFitsAllOfItsLookups) {
  const auto product = whole(60, 0);
  const auto x =
      table_of({product, product.remainder(6), (product / 6).floor(), normals(kRows, 1)});
  const auto rules = rules_of(x, {{.name = "a", .levels = 60}, {.name = "b", .levels = 6}});
  EXPECT_TRUE(
      rules.kept(x.select_scatter(whole(60, 2), 1, 0), (at::arange(4) == 0).expand_as(x)).equal(x));
}

TEST(Rules, AProductIsKeptToItsCents) {
  const auto total_of = [](const Tensor& rows) {
    return (rows.select(1, 0) * rows.select(1, 1)).round(2);
  };
  const auto factors = table_of({(10 * normals(kRows, 0).exp()).round(2), 1 + whole(9, 1)});
  const auto x = at::column_stack({factors, total_of(factors)});
  const auto rules = rules_of(x);
  EXPECT_THAT(texts_of(rules), ElementsAre(R"("c" is "a" times "b")"));
  EXPECT_TRUE(near(rules.kept(shuffled(x)).select(1, 2), total_of(shuffled(x)), 1e-12));
}

TEST(Rules, TwoDatesThatFollowAThirdKeepTheirOwnOrder) {
  const auto ordered = kDay * whole(900, 0);
  const auto shipped = ordered + kDay * whole(5, 1);
  const auto rules = rules_of(table_of({ordered, shipped, shipped + kDay * whole(5, 2)}),
                              std::vector<ColumnSpec>(3, {.name = "", .is_date = true}));
  EXPECT_THAT(texts_of(rules), Contains(R"("b" never passes "c")"));
}

TEST(Rules, AnOrderIsKeptOnItsColumnsSteps) {
  const auto billed = (100 * normals(kRows, 0).exp()).round(2);
  const auto x = table_of({billed, (billed * uniforms(kRows, 1)).floor()});
  const auto rules = rules_of(x);
  EXPECT_THAT(texts_of(rules), ElementsAre(R"("b" never passes "a")"));
  const auto paid = rules.kept(shuffled(x)).select(1, 1);
  EXPECT_TRUE(((paid <= shuffled(x).select(1, 0)) & (paid >= 0) & (paid == paid.round()))
                  .all()
                  .item<bool>());
}

TEST(Rules, OneExceptionOrAWideBerthMakesNone) {
  const auto billed = 100 * normals(kRows, 0).exp();
  const auto x = table_of({billed, billed * uniforms(kRows, 1)});
  x[7][1] = x[7][0] + 1;
  EXPECT_THAT(rules_of(x).all(), IsEmpty());
  EXPECT_THAT(rules_of(table_of({billed, billed + 10 + normals(kRows, 2)})).all(), IsEmpty());
}

TEST(Rules, ColumnsThatAreNeverTogetherHaveNone) {
  const auto is_first = uniforms(kRows, 0) < 0.5;
  const auto x = table_of({normals(kRows, 1).masked_fill(is_first, NAN),
                           (100 + normals(kRows, 2)).masked_fill(~is_first, NAN)});
  EXPECT_THAT(rules_of(x).all(), IsEmpty());
}

TEST(Rules, AnAgeFollowsItsDates) {
  const auto born = kDay * whole(9000, 0);
  const auto died = kDay * (20000 + whole(9000, 1));
  const auto years = [](const Tensor& rows) {
    return (rows.select(1, 1) - rows.select(1, 0)) / (365.25 * kDay);
  };
  const auto x = table_of({born, died, years(table_of({born, died})).floor()});
  const auto rules = rules_of(x, {{.name = "a", .is_date = true}, {.name = "b", .is_date = true}});
  EXPECT_THAT(texts_of(rules), ElementsAre(R"("c" follows from "b" and "a")"));
  const auto kept = rules.kept(shuffled(x));
  EXPECT_LT(scalar((kept.select(1, 2) + 0.5 - years(kept)).abs().max()), 0.52);
}

TEST(Rules, AGapIsBrokenEitherWay) {
  const auto status = whole(3, 0);
  const auto rules = rules_of(
      table_of({status, normals(kRows, 1).masked_fill(status == 1, NAN), normals(kRows, 2)}),
      {{.name = "a", .levels = 3}});
  EXPECT_THAT(texts_of(rules), ElementsAre(R"("a" says whether "b" is empty)"));
  const auto x =
      at::tensor({0.0, 5.0, 0.0, std::nan(""), 1.0, 5.0, 1.0, std::nan(""), std::nan(""), 5.0})
          .view({5, 2});
  EXPECT_THAT(to_vector(rules.broken(at::constant_pad_nd(x, {0, 1}))), ElementsAre(0, 1, 1, 0, 0));
}

TEST(Rules, AnAngleNeedsItsEndsToMeet) {
  const auto angle = 360 * uniforms(kRows, 0);
  const auto noise = 0.3 * normals(kRows, 1);
  const auto rules = rules_of(table_of({angle, angle.deg2rad().cos() + noise}));
  EXPECT_THAT(texts_of(rules), ElementsAre(R"("a" is an angle from 0 to 360)"));
  EXPECT_THAT(to_vector(rules.kept(at::tensor({-10.0, 0.0, 370.0, 0.0}).view({2, 2}))),
              ElementsAre(350, 0, 10, 0));
  EXPECT_THAT(rules_of(table_of({angle, angle / 100 + noise})).all(), IsEmpty());
}

}  // namespace
}  // namespace ergon::test
