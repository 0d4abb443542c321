#include "export/c/source_text.hpp"

#include <fmt/ranges.h>

#include <cfloat>
#include <cmath>
#include <regex>

#include "core/errors.hpp"

namespace ergon::source {
namespace {

constexpr std::size_t kValuesInLine = 6;
constexpr std::size_t kAlignedValues = 256;

// C++20's keywords, and the names that the header itself needs or that compilers define.
constexpr std::string_view kTakenNames =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr"
    " constinit continue decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires "
    "return"
    " short signed sizeof static static_assert static_cast struct switch template this thread_local"
    " throw true try typedef typeid typename union unsigned using virtual void volatile wchar_t"
    " while xor xor_eq std main linux unix ";

std::string with_point(const std::string& digits) {
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

}  // namespace

std::string text(std::string_view bytes) {
  constexpr std::string_view kPlain = " !#$%&'()*+,-./:;<=>@[]^_{|}~";
  std::string literal;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain =
        (byte < 128 && std::isalnum(byte) != 0) || kPlain.find(c) != std::string_view::npos;
    // Unlike a hexadecimal escape, three octal digits cannot swallow what follows.
    literal += is_plain ? std::string(1, c) : fmt::format("\\{:03o}", byte);
  }
  return '"' + literal + '"';
}

bool is_narrow(double value) {
  return value == 0 || (std::abs(value) <= FLT_MAX && std::abs(value) >= FLT_MIN &&
                        static_cast<float>(value) == value);
}

std::string number(double value) {
  if (std::isnan(value)) return "(double)NAN";
  if (std::isinf(value)) return value > 0 ? "HUGE_VAL" : "-HUGE_VAL";
  return with_point(fmt::to_string(value));
}

std::string array(std::string_view type, std::string_view name, std::span<const double> values) {
  std::string items;
  for (std::size_t count = 0; const double value : values) {
    items += count++ % kValuesInLine == 0 ? "\n    " : " ";
    if (type == "int") {
      items += fmt::format("{:.0f},", value);
    } else {
      // Weights are trained in float32, and are half as long when written so.
      items += is_narrow(value) ? with_point(fmt::to_string(static_cast<float>(value))) + "f,"
                                : number(value) + ",";
    }
  }
  // C has no empty arrays.
  return fmt::format("ERGON_TABLE {} {}[] {}= {{{}}};\n", type, name,
                     values.size() >= kAlignedValues ? "ERGON_ALIGNED " : "",
                     values.empty() ? "0" : items);
}

void require_namespace(std::string_view name) {
  const std::string whole(name.substr(0, 256));
  if (whole.size() < name.size() ||
      !std::regex_match(whole, std::regex(R"([A-Za-z]\w*(::[A-Za-z]\w*)*)")))
    throw bad_input(
        "{:?} cannot be a namespace. Use a letter, then letters, digits and _, as in pump_2 or "
        "plant::pump.",
        whole);
  const std::regex word(R"(\w+)");
  for (std::sregex_iterator part(whole.begin(), whole.end(), word); part != std::sregex_iterator();
       ++part) {
    if (kTakenNames.find(" " + part->str() + " ") != std::string_view::npos)
      throw bad_input(
          "{:?} cannot be a namespace, since C++ has another use for {}. Choose another name.",
          whole, part->str());
  }
}

}  // namespace ergon::source
