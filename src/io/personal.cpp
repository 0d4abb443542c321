#include "io/personal.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <vector>

#include "core/text/names.hpp"

namespace ergon::io {
namespace {

// Lists of words, between spaces.
constexpr std::string_view kTelephones =
    " phone telephone tel telefon telefono mobile cell cellphone fax msisdn whatsapp contact ";
constexpr std::string_view kNumberWords = " number numbers no nr num ";
constexpr std::string_view kNameWords = " name names nom nombre nome naam ";
constexpr std::string_view kNameKinds = " first last full given family middle maiden display ";
constexpr std::string_view kNameColumns =
    " surname forename firstname lastname fullname username nickname vorname nachname prenom "
    "apellido ";
constexpr std::string_view kPeople =
    " agent applicant assignee author borrower buyer by cashier client contact courier customer "
    "doctor driver employee guest holder manager member nurse operator owner passenger patient "
    "payee person physician player recipient rep salesperson seller sender staff student teacher "
    "technician tenant user worker ";
constexpr std::string_view kThings =
    " airline airport album area brand breed category city class college colour color company "
    "country county course department description destination district film item job line location "
    "make market model movie neighborhood neighbourhood occupation origin place plant product "
    "province region road role route school site species state station store street team title "
    "town "
    "type university variety zone ";
constexpr std::string_view kGivenNames =
    " aaron adam ahmed aisha alan alex alexander ali alice amanda amy ana andrea andrew angela ann "
    "anna anne anthony antonio barbara ben bob brian carlos carol charles chen chris christopher "
    "claire daniel dave david deborah diego donald edward elena elizabeth emily emma eric eva "
    "fatima "
    "francesco frank george giulia hannah hans helen henry hiroshi ivan jack james jan jane jason "
    "jean jennifer jessica joe john jose joseph joshua juan julia karen kate kenneth kevin laura "
    "linda lisa lucas lucy luis marco maria marie mark martin mary matthew michael michelle mike "
    "mohammed muhammad nancy nicole olga oliver olivia omar patricia paul pedro peter pierre priya "
    "rachel rahul rebecca richard robert ryan sam samuel sandra sara sarah sofia sophie stephen "
    "steve steven susan thomas tim tom wei william yuki ";

constexpr double kMostCells = 0.8;
constexpr std::size_t kManyNames = 30;  // Fewer could be a short list of anything.
constexpr std::size_t kManyWords = 12;

bool has(std::string_view list, const std::string& word) {
  return list.find(" " + word + " ") != std::string_view::npos;
}

bool is_digit(unsigned char c) { return std::isdigit(c) != 0; }
bool is_letter(unsigned char c) { return std::isalpha(c) != 0 || c >= 0x80; }
bool is_lower(unsigned char c) { return std::islower(c) != 0; }

/// The runs of characters that pass the test.
std::vector<std::string> runs_of(std::string_view text, const auto& belongs) {
  std::vector<std::string> runs;
  for (bool within = false; const char c : text) {
    if (belongs(c) && !within) runs.emplace_back();
    within = belongs(c);
    if (within) runs.back() += c;
  }
  return runs;
}

/// Of customer_name, "Customer Name" and customerName alike, in lower case.
std::vector<std::string> words_of_heading(std::string_view name) {
  std::string spaced;
  for (const char c : name) {
    if (!spaced.empty() && is_lower(spaced.back()) && !is_lower(c) && c > 0) spaced += ' ';
    spaced += c;
  }
  return runs_of(lower_case(spaced), is_letter);
}

double share_of(std::span<const std::string> cells, const auto& test) {
  return static_cast<double>(std::ranges::count_if(cells, test)) /
         static_cast<double>(cells.size());
}

bool has_address(std::string_view cell) {
  const auto sign = cell.find('@', 1);
  if (sign == std::string_view::npos || cell[sign - 1] == ' ') return false;
  const auto domain = cell.substr(sign + 1, cell.find(' ', sign) - sign - 1);
  const auto dot = domain.rfind('.');
  return dot != std::string_view::npos && dot + 2 < domain.size() && is_letter(domain[dot + 1]);
}

/// The digits of what could be dialled, or 0.
std::size_t dialled_digits(std::string_view cell) {
  const std::size_t digits = std::ranges::count_if(cell, is_digit);
  const bool is_decimal =
      std::ranges::count(cell, '.') == 1 && cell.find_first_of(" (") == std::string_view::npos;
  const bool could_be = cell.find_first_not_of("0123456789+-()./ x") == std::string_view::npos;
  return could_be && !is_decimal && digits >= 7 && digits <= 18 ? digits : 0;
}

/// With no heading to go by. A date has fewer digits, and a large number has them in threes.
bool is_written_as_telephone(std::string_view cell) {
  if (dialled_digits(cell) < 9) return false;
  const auto groups = runs_of(cell, is_digit);
  return cell.starts_with('+') || cell.starts_with('0') ||
         std::any_of(groups.begin() + 1, groups.end(),
                     [](const auto& one) { return one.size() != 3; });
}

bool has_telephones(std::vector<std::string> heading, std::span<const std::string> cells) {
  std::erase_if(heading, [](const auto& word) { return has(kNumberWords, word); });
  const bool says_so = !heading.empty() && has(kTelephones, heading.back());
  return share_of(cells, [&](std::string_view cell) {
           return says_so ? dialled_digits(cell) > 0 : is_written_as_telephone(cell);
         }) > 1 - kMostCells;
}

/// The words of a cell that could be a name, and otherwise none.
std::vector<std::string> words_of_name(std::string_view cell) {
  const auto is_mark = [](char c) {
    return std::string_view(" ,.'-").find(c) != std::string_view::npos;
  };
  if (!std::ranges::all_of(cell, [&](char c) { return is_letter(c) || is_mark(c); })) return {};
  auto words = runs_of(cell, [](char c) { return c != ' ' && c != ','; });
  return words.size() <= 5 ? words : std::vector<std::string>();
}

/// What the different cells of a column look like, as shares of them.
struct NameShapes {
  explicit NameShapes(std::span<const std::string> cells) {
    const double each = 1 / static_cast<double>(cells.size());
    std::map<std::string, double> shares;
    for (const auto& cell : cells) {
      const auto words = words_of_name(cell);
      if (words.empty()) continue;
      // Iris-setosa is no one's name.
      const auto parts = runs_of(cell, is_letter);
      const bool has_capitals =
          !parts.empty() && !is_lower(parts.front()[0]) && !is_lower(parts.back()[0]);
      wordy += each;
      if (has_capitals) capitalised += each;
      if (words.size() > 1) full += each;
      if (words.size() > 1 && has_capitals) full_and_capitalised += each;
      if (std::ranges::any_of(words,
                              [](const auto& word) { return has(kGivenNames, lower_case(word)); }))
        known += each;
      for (const auto& word : words)
        commonest_word = std::max(commonest_word, shares[word] += each);
    }
  }

  double wordy = 0;
  double capitalised = 0;
  double full = 0;  ///< Of two words or more.
  double full_and_capitalised = 0;
  double known = 0;           ///< With a common given name.
  double commonest_word = 0;  ///< As "County" is among counties.
};

bool has_names(const std::vector<std::string>& heading, std::span<const std::string> cells) {
  const auto says = [&](std::string_view list) {
    return std::ranges::any_of(heading, [&](const auto& word) { return has(list, word); });
  };
  const NameShapes shapes(cells);
  const bool ends_with_name = !heading.empty() && has(kNameWords, heading.back());
  const bool has_letters =
      share_of(cells, [](const auto& cell) { return std::ranges::any_of(cell, is_letter); }) > 0.5;
  if (says(kThings)) return false;
  if (says(kNameColumns) || (ends_with_name && (says(kNameKinds) || says(kPeople))))
    return has_letters;
  if (shapes.wordy < kMostCells) return false;
  if (shapes.known > 0.3) return true;
  if (shapes.commonest_word > 0.6 && cells.size() > 1) return false;
  if (ends_with_name && heading.size() == 1)
    return std::max(shapes.capitalised, shapes.full) > kMostCells || cells.size() > kManyWords;
  if (!heading.empty() && has(kPeople, heading.back()))
    return shapes.full > kMostCells || cells.size() > kManyWords;
  return cells.size() >= kManyNames && shapes.full_and_capitalised > 0.95;
}

}  // namespace

bool is_personal(std::string_view name, std::span<const std::string> cells) {
  if (cells.empty()) return false;
  const auto heading = words_of_heading(name);
  return std::ranges::any_of(cells, has_address) || has_telephones(heading, cells) ||
         has_names(heading, cells);
}

}  // namespace ergon::io
