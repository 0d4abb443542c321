#include "graphical/notation/bif.hpp"
#include "graphical/notation/cliques.hpp"
#include "tests/support/graphs.hpp"

namespace ergon::test {
namespace {

using notation::parse_bif;
using notation::parse_model_string;

constexpr std::string_view kGarden = R"(// A lawn.
network garden { property "made up; by us"; }
variable rain { type discrete [ 2 ] { no, yes }; }
variable grass { type discrete [ 3 ] { dry, damp, "very wet" }; }
probability ( grass | rain ) { (yes) 0.1, 0.3, 0.6; /* or */ (no) 0.8 0.2 0; }
probability ( rain ) { table 0.75, 0.25; }
)";

std::string garden_with(std::string_view from, std::string_view to) {
  return std::string(kGarden).replace(kGarden.find(from), from.size(), to);
}

TEST(ModelString, ReadsBackWhatItWrites) {
  const auto network = parse_model_string(R"( [C|A:b\:c] [A][ b\:c |A])");
  EXPECT_THAT(network[0].parents, ElementsAre("A", "b:c"));
  EXPECT_THAT(notation::parents_first(network), ElementsAre(1, 2, 0));
  EXPECT_EQ(notation::to_model_string(network), R"([C|A:b\:c][A][b\:c|A])");
}

TEST(ModelString, NamesWhatIsWrong) {
  for (const auto& [text, cause] :
       std::map<std::string, std::string>{{"[A|C][B|A][C|B][D|C]", "cycle: A -> B -> C -> A"},
                                          {"[A|A]", "cycle: A -> A"},
                                          {"[A|B]", "not a node"},
                                          {"[A][A]", "two nodes"},
                                          {"[A", "needs a ]"},
                                          {"", "needs a ["}}) {
    EXPECT_THAT(refusal([given = text] { parse_model_string(given); }), HasSubstr(cause));
  }
}

TEST(Cliques, ReadListsAndPatterns) {
  const std::vector<std::string> columns{"a", "b", "c", "d"};
  const auto cliques = [&](std::string_view text) {
    return fmt::format("{}", notation::parse_cliques(text, columns));
  };
  EXPECT_EQ(cliques("a:B, b:c:d"), "[[0, 1], [1, 2, 3]]");
  EXPECT_EQ(cliques("chain"), "[[0, 1], [1, 2], [2, 3]]");
  EXPECT_EQ(cliques("grid:2x2"), "[[0, 1], [0, 2], [1, 3], [2, 3]]");
  EXPECT_EQ(notation::parse_cliques("Pairs", columns).size(), 6U);
  EXPECT_THAT(refusal([&] { cliques("a:e"); }), HasSubstr("no column \"e\""));
  EXPECT_THAT(refusal([&] { cliques("grid:2x3"); }), HasSubstr("does not fit 4 columns"));
  EXPECT_THAT(refusal([&] { cliques("a:,b"); }), HasSubstr("empty name"));
}

TEST(Bif, GivesItsTablesAndReadsBackWhatItWrites) {
  const auto expected = at::tensor({0.6, 0.15, 0.0, 0.025, 0.075, 0.15});
  const auto as_one_table =
      garden_with("(yes) 0.1, 0.3, 0.6; /* or */ (no) 0.8 0.2 0;", "table 0.8 0.1 0.2 0.3 0 0.6;");
  for (const auto& text : {std::string(kGarden), as_one_table, to_bif(from_bif(kGarden))}) {
    const auto model = from_bif(text);
    EXPECT_THAT(model.levels()[1], ElementsAre("dry", "damp", "very wet"));
    EXPECT_TRUE(near(model.log_prob(all_states({2, 3})).exp(), expected, 1e-14));
  }
}

TEST(Bif, ReadsNamesAsBnlearnWritesThemAndWritesPlainWords) {
  const auto model = from_bif(R"(network unknown {
}
variable M. Work {
  type discrete [ 3 ] { high school, high_school, NA };
}
variable size {
  type discrete [ 2 ] { [0.1_1.5], _1.5_3] };
}
probability ( M. Work ) {
  table 0.5, 0.25, 0.25;
}
probability ( size | M. Work ) {
  (high school) 0.1, 0.9;
  (high_school) 0.2, 0.8;
  (NA) 0.4, 0.6;
}
)");
  const auto text = to_bif(model);
  EXPECT_THAT(text, AllOf(HasSubstr("variable M__Work {"),
                          HasSubstr("{ high_school_2, high_school, NA }"), Not(HasSubstr("\""))));
  for (const auto& read : {model, from_bif(text)}) {
    EXPECT_THAT(read.columns(), ElementsAre("M. Work", "size"));
    EXPECT_EQ(read.levels(),
              (Levels{{"high school", "high_school", "NA"}, {"[0.1_1.5]", "_1.5_3]"}}));
    EXPECT_TRUE(near(read.log_prob(all_states({3, 2})).exp(),
                     at::tensor({0.05, 0.45, 0.05, 0.2, 0.1, 0.15}), 1e-14));
  }
}

TEST(Bif, NamesTheLineAndTheCause) {
  const auto fault = [](std::string_view from, std::string_view to) {
    return refusal([&] { parse_bif(garden_with(from, to), "g.bif"); });
  };
  EXPECT_THAT(fault("0.6;", "0.9;"), AllOf(HasSubstr("g.bif, line 5"), HasSubstr("sum to 1.3")));
  EXPECT_THAT(fault("(yes)", "(maybe)"), HasSubstr("not a level of \"rain\""));
  EXPECT_THAT(fault("(no) 0.8 0.2 0;", ""), HasSubstr("given (no) are missing"));
  EXPECT_THAT(fault("[ 3 ]", "[ 4 ]"), HasSubstr("declares 4 levels"));
  EXPECT_THAT(fault("0.75", "-1"), HasSubstr("line 6"));
}

}  // namespace
}  // namespace ergon::test
