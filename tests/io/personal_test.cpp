#include "io/cells/personal.hpp"

#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

using Column = std::pair<std::string, std::vector<std::string>>;

std::vector<std::string> pairs_of_words(const std::string& second = {}) {
  std::vector<std::string> cells;
  for (int i = 0; i < 40; ++i) {
    const auto word = fmt::format("T{:c}{:c}", 'a' + i % 26, 'a' + i / 26);
    cells.push_back(fmt::format("{}ki {}", word, second.empty() ? word + "mu" : second));
  }
  return cells;
}

TEST(Personal, AddressesNumbersAndNamesAreFoundByHeadingOrByForm) {
  for (const auto& [name, cells] :
       std::vector<Column>{{"x1", {"none", "Ask a.b@example.org"}},
                           {"x1", {"+44 20 7946 0018", "+44 20 7946 0321"}},
                           {"x1", {"(202) 555-0143", "202-555-0188", "202.555.0110"}},
                           {"x1", {"02079460018", "02079460321"}},
                           {"Mobile No.", {"2025550143", "2025550188"}},
                           {"name", {"Vinonu Vibepu", "Meramu Tefete"}},
                           {"Name", {"Vinonu", "Meramu"}},
                           {"LAST_NAME", {"VIBEPU", "TEFETE"}},
                           {"customerName", {"vinonu vibepu", "meramu tefete"}},
                           {"approved_by", {"Vibepu, V.", "Tefete, M."}},
                           {"store_manager_name", {"Vinonu Vibepu", "Meramu Tefete"}},
                           {"team_member", {"Vinonu Vibepu", "Meramu Tefete"}},
                           {"doctor", {"Dr. Vibepu", "Dr. Tefete"}},
                           {"patient", {"Vibepu", "Tefete", "Meramu"}},
                           {"rep", {"Vinonu Vibepu (Ops)", "Meramu Tefete (Sales)"}},
                           {"assigned_to", {"mary.jones", "mtefete"}},
                           {"inspector", {"Иван Петров", "李娜", "王伟"}},
                           {"note", {"fine", "call 202-555-0143"}},
                           {"who", {"Maria", "Omar", "Vinonu"}},
                           {"Kunde", pairs_of_words()}})
    EXPECT_TRUE(io::is_personal(name, cells)) << name << ": " << cells[0];
}

TEST(Personal, OtherTextAndNumbersAreNot) {
  for (const auto& [name, cells] :
       std::vector<Column>{{"Name", {"Iris-setosa", "Iris-virginica"}},
                           {"product_name", {"Blue Widget", "Red Sprocket"}},
                           {"PhoneService", {"Yes", "No"}},
                           {"customer", {"Retail", "Wholesale"}},
                           {"owner", {"First Owner", "Second Owner", "Third Owner"}},
                           {"city", {"Charlotte", "San Jose"}},
                           {"x1", pairs_of_words("County")},
                           {"x1", {"09.03.2024", "2024-03-09"}},
                           {"x1", {"1.234.567.890", "12 345 678 901"}},
                           {"x1", {"0.123456789012", "-1234567890", "1700000000"}},
                           {"mobile_bytes", {"20255501", "30255501"}},
                           {"sku", {"0526301100", "0526301101"}},
                           {"note", {"due 2024-03-09 10", "serial 1234-5678-9012"}},
                           {"employee", {"Yes", "No"}},
                           {"price", {"3@1.50", "2 @ 4.25"}}})
    EXPECT_FALSE(io::is_personal(name, cells)) << name << ": " << cells[0];
}

}  // namespace
}  // namespace ergon::test
