#include "archive/source_text.hpp"

#include <fmt/ranges.h>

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
    " extern false float for friend goto if inline int long mutable namespace new noexcept not "
    "not_eq"
    " nullptr operator or or_eq private protected public register reinterpret_cast requires return"
    " short signed sizeof static static_assert static_cast struct switch template this thread_local"
    " throw true try typedef typeid typename union unsigned using virtual void volatile wchar_t "
    "while"
    " xor xor_eq std main linux unix ";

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

std::string number(double value) {
  if (std::isnan(value)) return "(double)NAN";
  if (std::isinf(value)) return value > 0 ? "HUGE_VAL" : "-HUGE_VAL";
  // Weights are trained in float32, and are half as long when written so.
  const auto narrow = static_cast<float>(value);
  const bool is_narrow = narrow == value && (value == 0 || std::isnormal(narrow));
  auto digits = is_narrow ? fmt::format("{}", narrow) : fmt::format("{}", value);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return is_narrow ? digits + "f" : digits;
}

std::string array(std::string_view name, const Tensor& values) {
  const bool is_whole = !values.is_floating_point();
  std::string items;
  std::size_t count = 0;
  for (const double value : to_vector(values)) {
    items += count++ % kValuesInLine == 0 ? "\n    " : " ";
    items += (is_whole ? fmt::format("{:.0f}", value) : number(value)) + ",";
  }
  // C has no empty arrays.
  return fmt::format("#define ${0}_size {1}\nERGON_TABLE {2} ${0}[] {4}= {{{3}}};\n", name, count,
                     is_whole ? "int" : "double", count == 0 ? "0" : items,
                     count >= kAlignedValues ? "ERGON_ALIGNED " : "");
}

std::string constant(std::string_view name, double value) {
  return fmt::format("#define ${} ((double){})\n", name, number(value));
}

std::string count(std::string_view name, std::int64_t value) {
  return fmt::format("#define ${} {}\n", name, value);
}

std::int64_t spare_in_panel(std::int64_t outputs) { return (kPanel - outputs % kPanel) % kPanel; }

Tensor in_panels(const Tensor& matrix) {
  return at::constant_pad_nd(matrix.to(at::kDouble), {0, 0, 0, spare_in_panel(matrix.size(0))})
      .unflatten(0, {-1, kPanel})
      .mT();
}

Tensor layer(const Tensor& weight, const Tensor& bias) {
  return in_panels(at::cat({bias.unsqueeze(1), weight}, 1)).flatten();
}

Error not_covered(std::string_view what) {
  return bad_input(
      "{} cannot be a header, which holds only Gaussian mixtures with or without Ergon's own "
      "network, closed forms, Bayesian networks and random fields. The model file is TorchScript: "
      "load it with torch::jit::load.",
      what);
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
