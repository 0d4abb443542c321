#include "io/cells/personal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <vector>

#include "core/text/names.hpp"

namespace ergon::io {
namespace {

// Lists of words, between spaces.
constexpr std::string_view kTelephones =
    " callee caller cell cellphone contact fax mobile msisdn phone tel telefon telefono telephone "
    "whatsapp ";
constexpr std::string_view kNumberWords = " number numbers no nr num ";
constexpr std::string_view kNameWords = " name names nom nombre nome naam ";
constexpr std::string_view kNameKinds = " first last full given family middle maiden display ";
constexpr std::string_view kNameColumns =
    " surname forename firstname lastname fullname username nickname vorname nachname prenom "
    "apellido ";
constexpr std::string_view kPeople =
    " analyst applicant assignee author caller cashier clerk doctor driver employee engineer "
    "inspector manager nurse patient person physician rep reviewer salesperson student "
    "supervisor surgeon teacher technician ";
// These are often kinds of people, or firms.
constexpr std::string_view kParties =
    " agent borrower buyer by client contact courier customer guest holder member operator owner "
    "passenger payee player recipient seller sender staff tenant  user worker ";
constexpr std::string_view kCodes =
    " account barcode code ean gtin id invoice isbn order parcel part pid serial sku upc ";
constexpr std::string_view kThings =
    " airline airport album area branch brand breed category city class college color colour "
    "company country county course department depot description destination district film item "
    "job line location make market model movie neighborhood neighbourhood occupation office "
    "origin place plant product province region road role route school site species state "
    "station store street team title town type university variety warehouse zone ";
constexpr std::string_view kCommonNames =
    " aaron adam ahmed aisha alan alex alexander ali alice amanda amy ana andrea andrew angela "
    "ann anna anne anthony antonio barbara ben bob brian brown carlos carol charles chen chris "
    "christopher claire daniel dave david davis deborah diego donald dr edward elena elizabeth "
    "emily emma eric eva fatima francesco frank garcia george giulia hannah hans helen henry "
    "hiroshi ivan jack james jan jane jason jean jennifer jessica joe john johnson jones jose "
    "joseph joshua juan julia karen kate kenneth kevin kim kumar laura linda lisa lopez lucas "
    "lucy luis marco maria marie mark martin martinez mary matthew michael michelle mike miller "
    "mohammed mr mrs ms muhammad nancy nguyen nicole olga oliver olivia omar patel patricia paul "
    "pedro peter pierre priya prof rachel rahul rebecca richard robert rodriguez ryan sam samuel "
    "sandra sara sarah singh smith sofia sophie stephen steve steven susan taylor thomas tim tom "
    "wang wei william williams wilson yuki zhang ";

constexpr double kMostCells = 0.8;
constexpr std::size_t kManyNames = 30;  // Fewer could be a short list of anything.
constexpr std::size_t kManyWords = 12;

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

/// As in "call 202-555-0143". Among words, only forms that little else has will do.
bool mentions_telephone(const std::string& cell) {
  const auto is_dialled = [](unsigned char c) {
    return is_digit(c) || std::string_view("+-() ").find(c) != std::string_view::npos;
  };
  return std::ranges::any_of(cell, is_letter) &&
         std::ranges::any_of(runs_of(cell, is_dialled), [](const auto& run) {
           std::string lengths;
           for (const auto& group : runs_of(run, is_digit)) lengths += fmt::to_string(group.size());
           return lengths == "334" || (trim(run).starts_with('+') && dialled_digits(run) >= 10);
         });
}

bool has_telephones(std::vector<std::string> heading, std::span<const std::string> cells) {
  std::erase_if(heading, [](const auto& word) { return is_listed(kNumberWords, word); });
  if (!heading.empty() && is_listed(kCodes, heading.back())) return false;
  const bool says_so = !heading.empty() && is_listed(kTelephones, heading.back());
  return std::ranges::any_of(cells, mentions_telephone) ||
         share_of(cells, [&](std::string_view cell) {
           return says_so ? dialled_digits(cell) > 0 : is_written_as_telephone(cell);
         }) > 1 - kMostCells;
}

/// The words of a cell that could be a name, and otherwise none.
std::vector<std::string> words_of_name(std::string_view cell) {
  const auto is_mark = [](char c) {
    return std::string_view(" ,._'-()").find(c) != std::string_view::npos;
  };
  if (!std::ranges::all_of(cell, [&](char c) { return is_letter(c) || is_mark(c); })) return {};
  auto words = runs_of(cell, [](char c) { return is_letter(c) || c == '-' || c == '\''; });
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
      if (std::ranges::any_of(
              words, [](const auto& word) { return is_listed(kCommonNames, lower_case(word)); }))
        known += each;
      for (const auto& word : words)
        commonest_word = std::max(commonest_word, shares[word] += each);
    }
  }

  double wordy = 0;
  double capitalised = 0;
  double full = 0;  ///< Of two words or more.
  double full_and_capitalised = 0;
  double known = 0;           ///< With a common name or title.
  double commonest_word = 0;  ///< As "County" is among counties.
};

bool has_names(const std::vector<std::string>& heading, std::span<const std::string> cells) {
  const auto says = [&](std::string_view list) {
    return std::ranges::any_of(heading, [&](const auto& word) { return is_listed(list, word); });
  };
  const NameShapes shapes(cells);
  const bool ends_with_name = !heading.empty() && is_listed(kNameWords, heading.back());
  const bool has_letters =
      share_of(cells, [](const auto& cell) { return std::ranges::any_of(cell, is_letter); }) > 0.5;
  // The heading's last noun says what it lists: a store's manager is no store.
  const auto nouns = std::span(heading).first(heading.size() - (ends_with_name ? 1 : 0));
  if (!nouns.empty() && is_listed(kThings, nouns.back())) return false;
  if (says(kNameColumns) ||
      (ends_with_name && (says(kNameKinds) || says(kPeople) || says(kParties))))
    return has_letters;
  if (shapes.wordy < kMostCells) return false;
  if (shapes.known > 0.3) return true;
  if (shapes.commonest_word > 0.6 && cells.size() > 1) return false;
  if (ends_with_name && heading.size() == 1)
    return std::max(shapes.capitalised, shapes.full) > kMostCells || cells.size() > kManyWords;
  const bool are_people = !heading.empty() && is_listed(kPeople, heading.back());
  if (are_people && cells.size() > 2 && shapes.capitalised > kMostCells) return true;
  if (are_people || (!heading.empty() && is_listed(kParties, heading.back())))
    return shapes.full > kMostCells || cells.size() > kManyWords;
  return !says(kThings) && cells.size() >= kManyNames && shapes.full_and_capitalised > 0.95;
}

}  // namespace

bool is_personal(std::string_view name, std::span<const std::string> cells) {
  if (cells.empty()) return false;
  const auto heading = words_of_heading(name);
  return std::ranges::any_of(cells, has_email_address) || has_telephones(heading, cells) ||
         has_names(heading, cells);
}

}  // namespace ergon::io
