#include "archive/archive.hpp"
#include "tests/support/columns.hpp"
#include "tests/support/program.hpp"

namespace ergon::test {
namespace {

using testing::MatchesRegex;

class MixedTables : public ProgramTest {
 protected:
  void SetUp() override {
    const auto noise = to_vector(normals(600, 0));
    std::string first = "id,kind,age,day,size\n";
    std::string second = "size,day,age,kind,id\n";
    for (std::size_t i = 0; i < noise.size(); ++i) {
      const bool is_dog = noise[(i * 7 + 3) % noise.size()] > 0;
      (i < 300 ? first : second) += fmt::format(
          fmt::runtime(i < 300 ? "pet{0},{1},{2},2024-03-{3:02},{4}\n"
                               : "{4},2024-03-{3:02},{2},{1},pet{0}\n"),
          i, is_dog ? "dog" : "cat", i * 11 % 17, 1 + i * 13 % 28, (is_dog ? 30 : 5) + noise[i]);
    }
    folder.write("a.csv", first);
    folder.write("b.csv", second);
  }
};

TEST_F(MixedTables, TextAndDatesAreModelledWhereThePotentialCan) {
  const auto columns = [&](const std::string& options) {
    return shell("ergon train a.csv -o m.pt --steps 1 --json " + options).json()["columns"];
  };
  EXPECT_THAT(columns(""), ElementsAre("kind", "age", "day", "size"));
  EXPECT_THAT(columns("--potential gaussian"), ElementsAre("age", "size"));
}

TEST_F(MixedTables, TextThatAModelCannotTakeIsLeftOutAndNotRefused) {
  std::string text = "t,x,remark,code,seen\n";
  for (int i = 0; const double x : to_vector(normals(600, 0))) {
    text += fmt::format("{},{},{},c{},2024-03-{:02}\n", i, x, i % 100 == 0 ? "checked" : "", i % 70,
                        1 + i / 30);
    ++i;
  }
  folder.write("log.csv", text);
  const auto run = shell("ergon train log.csv --time t --steps 0 -o m.pt --json");
  EXPECT_THAT(run.json()["columns"], ElementsAre("t", "x"));
  EXPECT_THAT(run.err,
              AllOf(HasSubstr("\"remark\""), HasSubstr("\"code\""), HasSubstr("\"seen\"")));
}

TEST_F(MixedTables, PeopleStayOutOfAModelUnlessTheyAreNamedAsCategories) {
  std::string text = "name,email,income\n";
  for (int i = 0; const double x : to_vector(normals(300, 0))) {
    const auto letter = static_cast<char>('a' + i++ % 20);
    text += fmt::format("Vino{0} Bep{0}u,vino{0}@example.org,{1}\n", letter, x);
  }
  folder.write("people.csv", text);
  for (const auto* command :
       {"train people.csv --steps 0", "train people.csv --steps 0 --columns name,income"}) {
    EXPECT_THAT(shell(fmt::format("ergon {} -o m.pt", command)).err, HasSubstr("people's names"));
    for (const auto& [name, record] : read_records(folder.read("m.pt")))
      EXPECT_THAT(record, AllOf(Not(HasSubstr("Vino")), Not(HasSubstr("@example")))) << name;
  }
  EXPECT_THAT(complaint("ergon train people.csv --target name -o m.pt -q"),
              HasSubstr("--categorical"));
  for (const auto* command : {"train --steps 0", "fit categorical"})
    EXPECT_THAT(shell(fmt::format("ergon {} people.csv --categorical name -o m.pt --json", command))
                    .json()["columns"],
                AllOf(Contains("name"), Not(Contains("email"))));
}

TEST_F(MixedTables, SeveralFilesTrainSampleAndImputeByName) {
  const auto run = shell("ergon train a.csv b.csv -o m.pt --steps 40 --json");
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.err, HasSubstr("\"id\""));
  const auto summary = run.json()["summary"];
  EXPECT_EQ(summary["training_rows"].get<int>() + summary["validation_rows"].get<int>(), 600);

  ASSERT_EQ(shell("ergon sample m.pt -n 50 --given kind=dog -o s.csv").status, 0);
  EXPECT_THAT(folder.read("s.csv"),
              MatchesRegex("kind,age,day,size\n(dog,[0-9]+,2024-0[234]-[0-9]{2},[-0-9.]+\n)+"));
  // No level is ruled out anywhere, so about one dog in 300 has a cat's size.
  EXPECT_GE(std::stoi(shell("grep -c ',[23][0-9][.]' s.csv").out), 47);

  folder.write("new.csv", "kind,age,day,size\n,3,2024-03-05,5.2\nfish,3,2024-03-05,5.2\n");
  ASSERT_EQ(shell("ergon impute m.pt new.csv -o f.csv && ergon eval m.pt new.csv -o e.npy").status,
            0);
  EXPECT_THAT(folder.read("f.csv"), AllOf(HasSubstr("\ncat,3,"), HasSubstr("\nfish,3,")));
  EXPECT_LT(scalar(read_table(folder / "e.npy").rows[1][2]), 0.01);
  EXPECT_EQ(shell("ergon report m.pt -o r.html").status, 0);
}

TEST_F(MixedTables, ACellThatARuleLeavesEmptyStaysSoInEveryCommand) {
  std::string text = "status,fee,amount\n";
  for (int i = 0; i < 300; ++i)
    text += fmt::format("{},{},{}\n", i % 3 == 0 ? "open" : "closed",
                        i % 3 == 0 ? "" : fmt::to_string(i * 37 % 101), i * 53 % 211);
  folder.write("loans.csv", text);
  folder.write("new.csv", "status,fee,amount\nopen,,7\n,,7\nclosed,,7\nopen,50,7\n");
  ASSERT_EQ(shell("ergon train loans.csv -o loans.pt --steps 0 -q").status, 0);
  EXPECT_THAT(shell("ergon impute loans.pt new.csv -o - | cut -d, -f1,2").out,
              testing::MatchesRegex("status,fee\nopen,\nopen,\nclosed,[0-9]+\nopen,50\n"));
  EXPECT_EQ(shell("ergon sample loans.pt -n 200 -o - | grep -cE '^(open,[0-9]|closed,,)'").out,
            "0\n");
  EXPECT_EQ(
      shell("ergon eval loans.pt new.csv -o - --explain | grep -n 'is empty' | cut -d: -f1").out,
      "4\n5\n");
  ASSERT_EQ(shell("ergon report loans.pt loans.csv -o r.html").status, 0);
  EXPECT_THAT(folder.read("r.html"), AllOf(HasSubstr(R"(id="rules")"), HasSubstr(R"(id="worst")"),
                                           HasSubstr(R"(id="copying")")));
}

TEST_F(MixedTables, AmbiguousDatesGetAQuestion) {
  std::string text = "day,x\n";
  for (int i = 0; const double x : to_vector(normals(100, 0)))
    text += fmt::format("03/{:02}/2024,{}\n", 1 + i++ % 9, x);
  folder.write("us.csv", text);
  const std::string command = "ergon train us.csv -o m.pt --steps 0";
  EXPECT_THAT(complaint(command), HasSubstr("--date-format %m/%d/%Y"));
  EXPECT_THAT(shell(command + " --date-format %m/%d/%Y --json").json()["dates"],
              ElementsAre("day"));
}

TEST_F(MixedTables, BadInputNamesItsCause) {
  folder.write("c.csv", "id,kind,years,day,size\npet,cat,1,2024-03-01,5\n");
  const auto train = [&](std::string_view words) {
    return complaint(fmt::format("ergon train {} -o m.pt -q", words));
  };
  EXPECT_THAT(train("a.csv --bounds age=0:10"),
              AllOf(HasSubstr("\"age\""), HasSubstr("outside its --bounds")));
  EXPECT_THAT(train("a.csv --continuous kind"), HasSubstr("\"kind\""));
  EXPECT_THAT(train("a.csv --categorical size"), HasSubstr("cannot be categorical"));
  EXPECT_THAT(train("a.csv c.csv"), AllOf(HasSubstr("c.csv"), HasSubstr("\"age\"")));
  std::string many = "code\n";
  for (int i = 0; i < 20000; ++i) many += fmt::format("c{}\n", i % 5000);
  folder.write("many.csv", many);
  EXPECT_THAT(train("many.csv --categorical code"), HasSubstr("4096"));
}

TEST_F(MixedTables, ImputeSaysWhenItGuesses) {
  const auto noise = to_vector(normals(400, 1));
  std::string line = "x,y\n";
  std::string apart = "old,new\n";
  for (std::size_t i = 0; i < noise.size(); ++i) {
    line += fmt::format("{},{}\n", noise[i], 2 * noise[i] + noise[(i * 7 + 3) % 400]);
    apart += fmt::format(fmt::runtime(i % 2 == 0 ? "{},\n" : ",{}\n"), noise[i]);
  }
  folder.write("line.csv", line);
  folder.write("far.csv", "x,y\n100,\n");
  folder.write("apart.csv", apart);
  const auto notices = [&](std::string_view data, std::string_view rows) {
    return shell(fmt::format("ergon train {} -o m.pt --steps 0 -q && ergon impute m.pt {} -o f.csv",
                             data, rows))
        .err;
  };
  EXPECT_THAT(notices("line.csv", "far.csv"), HasSubstr("outside the training data"));
  EXPECT_THAT(notices("apart.csv", "apart.csv"), HasSubstr("never occur together"));
}

TEST_F(MixedTables, AQuoteInAFileNameLeavesFlagsAlone) {
  folder.write("5\"disk.csv", "a,b,Freq\nx,u,30\nx,v,12\ny,u,7\ny,v,41\n");
  EXPECT_THAT(shell("ergon fit mrf '5\"disk.csv' -o m.pt").err,
              AllOf(HasSubstr("--weights"), Not(HasSubstr("`"))));
}

TEST_F(MixedTables, AModelRemembersWhichNumbersAreMissing) {
  folder.write("new.csv", "kind,age,day,size\ncat,3,2024-03-05,-999\n");
  for (const auto* command : {"train --steps 0", "fit gaussian"}) {
    ASSERT_EQ(shell(fmt::format("ergon {} a.csv --missing=-999 -o m.pt", command)).status, 0);
    EXPECT_EQ(shell("ergon impute m.pt new.csv -o f.csv --json").json()["filled"], 1) << command;
  }
}

}  // namespace
}  // namespace ergon::test
