#include <cmath>

#include "io/cells/amounts.hpp"
#include "tests/fuzz/fuzz.hpp"

/// Whatever is an amount keeps its value when it is written in its own form.
void ergon::test::parse(const std::string& text) {
  const char decimal = text.size() % 2 == 0 ? '.' : ',';
  std::ignore = io::is_in_doubt(text, {.decimal = decimal});
  const auto amount = io::parse_amount(text, decimal);
  if (!amount) return;
  require(std::isfinite(amount->value) && io::Unit(amount->form) == io::Unit(amount->form));
  const auto again = io::parse_amount(amount->form.spell(amount->value, decimal), decimal);
  require(!again || !io::Unit(amount->form).is_well_known() || again->value == amount->value);
}
