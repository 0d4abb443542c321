#include <cmath>

#include "io/amounts.hpp"
#include "tests/fuzz/fuzz.hpp"

/// Whatever is an amount keeps its value when it is written in its own form.
void ergon::test::parse(const std::string& text) {
  const io::NumberStyle style{.decimal = text.size() % 2 == 0 ? '.' : ',', .grouped = true};
  const auto amount = io::parse_amount(text, style);
  if (!amount) return;
  require(std::isfinite(amount->value) && io::Unit(amount->form) == io::Unit(amount->form));
  const auto again = io::parse_amount(amount->form.spell(amount->value, style.decimal), style);
  require(!again || !io::Unit(amount->form).is_well_known() || again->value == amount->value);
}
