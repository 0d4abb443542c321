#include "tests/support/program.hpp"

namespace ergon::test {
namespace {

constexpr std::string_view kAttributes =
    "B-NP\tw=the\tlen:0.3\nI-NP\tw=café\tlen:0.4\nO\tw=\\:\n\nB-VP\tw=sat\nB-NP\tw=the\n\n";
constexpr std::string_view kColumns =
    "the DT B-NP\ncat NN I-NP\nsat VB B-VP\n\nsat VB B-VP\n. . O\n\n";

class CrfCommands : public ProgramTest {
 protected:
  CrfCommands() {
    folder.write("a.txt", kAttributes);
    folder.write("c.txt", kColumns);
    folder.write("t", "U0:%x[0,0]\nU1:%x[-1,1]/%x[0,1]\nB2:%x[0,1]\nB\n");
  }

  [[nodiscard]] nlohmann::json fit(const std::string& arguments) const {
    const auto run = shell("ergon fit crf -o m.pt --json " + arguments);
    EXPECT_EQ(run.status, 0) << run.err;
    return run.json()["summary"]["fit"];
  }
};

TEST_F(CrfCommands, FitsTagsAndScores) {
  EXPECT_EQ(fit("a.txt --c2 0.01")["free_parameters"], 9);
  EXPECT_EQ(shell("ergon tag m.pt a.txt").out, "B-NP\nI-NP\nO\n\nB-VP\nB-NP\n\n");
  EXPECT_THAT(shell("ergon tag m.pt a.txt --marginals --probability").out,
              testing::ContainsRegex("^@probability\t0\\.9.*\nB-NP\tB-NP:0\\.9"));

  folder.write("new.txt", "B-NP\tw=the\tnever seen\nI-LST\tw=café\n");
  const auto scores = shell("ergon eval m.pt new.txt --json").json();
  EXPECT_EQ(scores["accuracy"], 0.5);
  EXPECT_EQ(scores["chunk_f1"], 0);
  EXPECT_EQ(scores["unscored_rows"], 1);
  EXPECT_THAT(shell("ergon info m.pt").out, HasSubstr("w=café"));
  EXPECT_THAT(complaint("ergon report m.pt -o r.html --weights n"),
              HasSubstr("--weights is for tables"));
  EXPECT_THAT(shell("ergon fit crf a.txt -o m.pt --holdout new.txt").out, HasSubstr("Held out"));
}

TEST_F(CrfCommands, ChoosesFeaturesAsCrfsuiteDoes) {
  EXPECT_EQ(fit("a.txt --all-states")["free_parameters"], 5 * 4 + 3);
  EXPECT_EQ(fit("a.txt --all-transitions")["free_parameters"], 6 + 4 * 4);
  EXPECT_EQ(fit("a.txt --min-frequency 2")["free_parameters"], 1);
}

TEST_F(CrfCommands, KeepsTheTemplateInTheModel) {
  std::ignore = fit("c.txt --template t --c2 0.01");
  folder.write("bare.txt", "the DT\ncat NN\n");
  EXPECT_EQ(shell("ergon tag m.pt bare.txt").out, "the\tDT\tB-NP\ncat\tNN\tI-NP\n\n");
  EXPECT_EQ(shell("ergon eval m.pt c.txt --json").json()["chunk_f1"], 1);
}

TEST_F(CrfCommands, ReadsFilesAsTheyAreSaved) {
  for (const auto& [file, options] :
       {std::pair("a.txt", ""), std::pair("c.txt", " --template t")}) {
    const auto clean = fit(std::string(file) + options);
    shell(fmt::format(
        R"((printf '\357\273\277\n'; head -n -1 {} | sed 's/$/\r/' | head -c -2) | gzip >saved.gz)",
        file));
    EXPECT_EQ(fit(std::string("saved.gz") + options), clean);
  }
}

TEST_F(CrfCommands, NamesTheFileLineAndCause) {
  const auto fault = [&](std::string_view text, const std::string& arguments) {
    folder.write("bad", text);
    return complaint("ergon fit crf -q -o m.pt " + arguments);
  };
  EXPECT_THAT(fault("a\tx\nb\ty:1,5\n", "bad"),
              AllOf(HasSubstr("bad, line 2"), HasSubstr("y:1,5")));
  EXPECT_THAT(fault("a\tx:nan\n", "bad"), HasSubstr("not a number"));
  EXPECT_THAT(fault(kColumns, "bad"), HasSubstr("--template"));
  EXPECT_THAT(fault("a b c\n\nd e\n", "bad --template t"),
              HasSubstr("bad, line 3: the row has 2 columns"));
  EXPECT_THAT(fault("B\nU:%x[0,2]\n", "c.txt --template bad"),
              HasSubstr("bad, line 2: %x[0,2] points past"));
  EXPECT_THAT(fault("U:%x[0]\n", "c.txt --template bad"), HasSubstr("bad, line 1"));
  EXPECT_THAT(fault("\n\n", "bad"), HasSubstr("no sequences"));
  EXPECT_FALSE(std::filesystem::exists(folder / "m.pt"));
}

TEST_F(CrfCommands, WarnsOfAFileThatIsLaidOutOtherwise) {
  std::ignore = fit("a.txt");
  EXPECT_EQ(shell("ergon eval m.pt a.txt").err, "scoring sequences 1\n");
  EXPECT_THAT(
      shell("tr ' ' '\\t' <c.txt | ergon tag m.pt -").err,
      AllOf(HasSubstr("only 0% of the attributes"), HasSubstr("none of the file's labels")));
  EXPECT_THAT(shell("seq 40 | sed 's/$/\\tNN\\tO/' | ergon fit crf - -o x.pt").err,
              HasSubstr("pass --template"));
  EXPECT_THAT(complaint("ergon tag m.pt a.txt --skip-lines 1"), HasSubstr("is for tables"));
  const auto clean = fit("a.txt");
  shell(R"(sed 's/$/\r\r/' a.txt >twice.txt)");
  EXPECT_EQ(fit("twice.txt"), clean);
}

TEST_F(CrfCommands, KeepsAttributesAsTextInTheReport) {
  folder.write("x.txt", "<b>\t<script>alert(1)</script>\nc\ty\n");
  std::ignore = fit("x.txt");
  EXPECT_EQ(shell("ergon report m.pt x.txt -o r.html").status, 0);
  EXPECT_THAT(folder.read("r.html"),
              AllOf(HasSubstr("&lt;script&gt;alert"), Not(HasSubstr("<script>alert")),
                    Not(HasSubstr("<b>&"))));
}

TEST_F(CrfCommands, TagsATable) {
  std::string table = "size,colour,big,red\n";
  for (int i = 0; i < 60; ++i)
    table += fmt::format("{}.5,{},{},{}\n", i * 7 % 20, i % 3 == 0 ? "red" : "blue",
                         i * 7 % 20 > 9 ? "yes" : "no", i % 3 == 0 ? 1 : 0);
  folder.write("rows.csv", table);
  std::ignore = fit("rows.csv --labels big,red");
  folder.write("new.csv", "colour,size\nred,19\nblue,1\n");
  EXPECT_EQ(shell("ergon tag m.pt new.csv").out, "big,red\nyes,1\nno,0\n");
  EXPECT_GT(shell("ergon eval m.pt rows.csv --json").json()["accuracy"], 0.95);
  EXPECT_EQ(shell("ergon report m.pt rows.csv -o r.html").status, 0);
  EXPECT_THAT(complaint("ergon fit crf rows.csv -o m.pt --labels big --all-states"),
              HasSubstr("is for sequences"));
}

}  // namespace
}  // namespace ergon::test
