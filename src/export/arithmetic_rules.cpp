// Functions of each value, reductions and products.

#include <cfloat>
#include <numbers>

#include "export/rules.hpp"

namespace ergon::traced {
namespace {

using std::numbers::pi;

Tensor signed_as(const Tensor& sizes, const Tensor& signs) {
  return at::where(signs < 0, -sizes, sizes);
}

/// Its squares cannot overflow.
Tensor hypotenuse(const Tensor& a, const Tensor& b) {
  const auto unit = a.abs().maximum(b.abs()).clamp(DBL_MIN, DBL_MAX);
  return unit * ((a / unit).square() + (b / unit).square()).sqrt();
}

Tensor angle(const Tensor& y, const Tensor& x) {
  const auto slope = at::where((x == 0) & (y == 0), 0.0, y / x.abs()).atan();
  return at::where(x < 0, signed_as(at::full_like(y, pi), y) - slope, slope);
}

// The next three keep a small result's digits, since its logarithm may be taken.

Tensor exp_less_one(const Call& a) {
  return at::where(a[0].abs() < 1e-5, a[0] * (1 + a[0] / 2), a[0].exp() - 1);
}

Tensor log_of_one_more(const Call& a) {
  const auto small = a[0].clamp(-0.5, 0.5);
  const auto lost = small - ((small + 1) - 1);
  return (a[0] + 1).log() + lost / (small + 1);
}

/// Far out, by Laplace's continued fraction.
Tensor error_complement(const Call& a) {
  constexpr double kFar = 3.5;
  const auto x = a[0].clamp_min(kFar);
  auto fraction = x;
  for (int k = 16; k > 0; --k) fraction = x + 0.5 * k / fraction;
  return at::where(a[0] > kFar, (-x * x).exp() * std::numbers::inv_sqrtpi / fraction,
                   1 - a[0].erf());
}

Tensor other_side(const Tensor& x) { return ((1 - x) * (1 + x)).sqrt(); }

Tensor finite(const Call& a) {
  const double most = a.raw(0).dtype() == at::kFloat ? FLT_MAX : DBL_MAX;
  const auto x = at::where(a[0].isnan(), a.or_else(1, 0), a[0]);
  if (!a.has(2) && !a.has(3)) return x.clamp(-most, most);
  return at::where(x == HUGE_VAL, a.or_else(2, most),
                   at::where(x == -HUGE_VAL, a.or_else(3, -most), x));
}

double values_in(const Call& a) {
  double count = 1;
  for (const auto axis : a.axes()) count *= static_cast<double>(a.raw(0).size(axis));
  return count;
}

Tensor sum_over(const Tensor& x, const Call& a) { return x.sum(a.axes(), /*keepdim=*/true); }
Tensor largest_over(const Tensor& x, const Call& a) { return x.amax(a.axes(), /*keepdim=*/true); }

Tensor variance(const Call& a) {
  const auto correction = a.named("correction");
  const auto unbiased = a.named("unbiased");
  double lost = correction.isNone() ? 1 : correction.toScalar().toDouble();
  if (unbiased.isBool() && !unbiased.toBool()) lost = 0;
  return sum_over((a[0] - sum_over(a[0], a) / values_in(a)).square(), a) / (values_in(a) - lost);
}

Tensor norm(const Call& a) {
  const double order = a.has(1) ? a.number(1) : 2;
  TORCH_CHECK(order > 0);
  if (std::isinf(order)) return largest_over(a[0].abs(), a);
  return sum_over((order == 2 ? a[0] : a[0].abs()).pow(order), a).pow(1 / order);
}

/// Infinite ones give no NaN.
Tensor log_sum_exp(const Call& a) {
  const auto largest = largest_over(a[0], a).clamp(-DBL_MAX, DBL_MAX);
  return sum_over((a[0] - largest).exp(), a).log() + largest;
}

Tensor shifted(const Call& a) { return a[0] - largest_over(a[0], a); }

/// The largest of `sign` times the values, and the first place that has it.
Results extreme(const Call& a, double sign) {
  const bool is_whole = !a.named("dim").isInt();
  const auto x = sign * (is_whole ? a[0].flatten() : a[0].movedim(a.axis(1), -1));
  const auto largest = x.amax(-1, /*keepdim=*/true);
  const auto places = at::where((x == largest) | x.isnan(), -at::arange(x.size(-1), at::kDouble),
                                -static_cast<double>(x.size(-1)));
  return {sign * largest, -places.amax(-1)};
}

/// `max` and `min` also compare two tensors.
Rule extreme_rule(double sign) {
  return [sign](const Call& a) -> Results {
    if (a.named("other").isNone()) return extreme(a, sign);
    return sign * (sign * a[0]).maximum(sign * a[1]);
  };
}

Tensor plus_product(const Call& a, const Tensor& product) {
  return a.number(3) == 0 ? a[4] * product : a[3] * a[0] + a[4] * product;
}

/// Only on truths: a whole number's bits are not kept.
Rule on_truths(const Rule& rule) {
  return [rule](const Call& a) {
    TORCH_CHECK(a.raw(0).dtype() == at::kBool);
    return rule(a);
  };
}

Tensor truth(const Call& a, std::size_t i) { return a.raw(i).to(at::kBool).to(at::kDouble); }

Rules logic_rules() {
  Rules rules{
      {"logical_not", [](const Call& a) { return a[0] == 0; }},
      {"logical_and", [](const Call& a) { return truth(a, 0) * truth(a, 1); }},
      {"logical_or", [](const Call& a) { return truth(a, 0).maximum(truth(a, 1)); }},
      {"logical_xor", [](const Call& a) { return truth(a, 0) != truth(a, 1); }},
      {"gt", [](const Call& a) { return a[1] < a[0]; }},
      {"ge", [](const Call& a) { return a[1] <= a[0]; }},
      {"isnan", [](const Call& a) { return a[0].ne(a[0]); }},
      {"isinf", [](const Call& a) { return a[0].abs() == HUGE_VAL; }},
      {"any", [](const Call& a) { return sum_over(truth(a, 0), a) > 0; }},
      {"all", [](const Call& a) { return sum_over(truth(a, 0), a) == values_in(a); }},
      {"masked_fill", [](const Call& a) { return at::where(a.raw(1), a[2], a[0]); }},
      {"fill", [](const Call& a) { return a[1].expand_as(a.raw(0)); }},
      {"zero", [](const Call& a) { return at::zeros_like(a.raw(0)); }},
  };
  for (const std::string name : {"not", "and", "or", "xor"})
    rules["bitwise_" + name] = on_truths(rules.at("logical_" + name));
  return rules;
}

Rules function_rules() {
  const Rule sign = [](const Call& a) {
    return (a[0] > 0).to(at::kDouble) - (a[0] < 0).to(at::kDouble);
  };
  return {
      {"neg", [](const Call& a) { return a[0] * -1; }},
      {"sign", sign},
      {"sgn", sign},
      {"copysign", [](const Call& a) { return signed_as(a[0].abs(), a[1]); }},
      {"rsub", [](const Call& a) { return a[1] - a[2] * a[0]; }},
      {"reciprocal", [](const Call& a) { return 1 / a[0]; }},
      {"rsqrt", [](const Call& a) { return 1 / a[0].sqrt(); }},
      {"ceil", [](const Call& a) { return -(-a[0]).floor(); }},
      {"trunc", [](const Call& a) { return signed_as(a[0].abs().floor(), a[0]); }},
      {"frac", [](const Call& a) { return a[0] - a[0].trunc(); }},
      {"floor_divide",
       [](const Call& a) { return ((a[0] - a[0].remainder(a[1])) / a[1]).round(); }},
      {"remainder",
       [](const Call& a) {
         const auto rest = a[0].fmod(a[1]);
         return at::where(rest * a[1].sign() < 0, rest + a[1], rest);
       }},
      {"clamp_min", [](const Call& a) { return a[0].maximum(a[1]); }},
      {"clamp_max", [](const Call& a) { return a[0].minimum(a[1]); }},
      {"clamp",
       [](const Call& a) {
         return a[0].maximum(a.or_else(1, -HUGE_VAL)).minimum(a.or_else(2, HUGE_VAL));
       }},
      {"nan_to_num", finite},
      {"lerp", [](const Call& a) { return a[0] + a[2] * (a[1] - a[0]); }},
      {"addcmul", [](const Call& a) { return a[0] + a[3] * a[1] * a[2]; }},
      {"addcdiv", [](const Call& a) { return a[0] + a[3] * a[1] / a[2]; }},
      {"hypot", [](const Call& a) { return hypotenuse(a[0], a[1]); }},
      {"expm1", exp_less_one},
      {"exp2", [](const Call& a) { return (a[0] * std::numbers::ln2).exp(); }},
      {"log1p", log_of_one_more},
      {"log2", [](const Call& a) { return a[0].log() / std::numbers::ln2; }},
      {"log10", [](const Call& a) { return a[0].log() / std::numbers::ln10; }},
      {"logaddexp",
       [](const Call& a) { return at::stack(at::broadcast_tensors({a[0], a[1]})).logsumexp(0); }},
      {"erfc", error_complement},
      {"cos", [](const Call& a) { return (a[0] + pi / 2).sin(); }},
      {"tan", [](const Call& a) { return a[0].sin() / a[0].cos(); }},
      {"atan2", [](const Call& a) { return angle(a[0], a[1]); }},
      {"asin", [](const Call& a) { return 2 * (a[0] / (1 + other_side(a[0]))).atan(); }},
      {"acos", [](const Call& a) { return 2 * ((1 - a[0]) / (1 + a[0])).sqrt().atan(); }},
      {"sinh", [](const Call& a) { return (a[0].exp() - 1 / a[0].exp()) / 2; }},
      {"cosh", [](const Call& a) { return (a[0].exp() + 1 / a[0].exp()) / 2; }},
      {"atanh", [](const Call& a) { return ((1 + a[0]) / (1 - a[0])).log() / 2; }},
      {"asinh",
       [](const Call& a) {
         return signed_as((a[0].abs() + a[0].hypot(at::ones_like(a[0]))).log(), a[0]);
       }},
  };
}

}  // namespace

Rules arithmetic_rules() {
  Rules rules{
      {"mean", [](const Call& a) { return sum_over(a[0], a) / values_in(a); }},
      {"nansum", [](const Call& a) { return sum_over(a[0].masked_fill(a[0].isnan(), 0), a); }},
      {"amin", [](const Call& a) { return -largest_over(-a[0], a); }},
      {"max", extreme_rule(1)},
      {"min", extreme_rule(-1)},
      {"argmax", [](const Call& a) { return extreme(a, 1).tensors[1]; }},
      {"argmin", [](const Call& a) { return extreme(a, -1).tensors[1]; }},
      {"var", variance},
      {"std", [](const Call& a) { return variance(a).sqrt(); }},
      {"norm", norm},
      {"linalg_vector_norm", norm},
      {"logsumexp", log_sum_exp},
      {"_softmax", [](const Call& a) { return shifted(a).exp() / sum_over(shifted(a).exp(), a); }},
      {"_log_softmax",
       [](const Call& a) { return shifted(a) - sum_over(shifted(a).exp(), a).log(); }},
      {"_softmax_backward_data",
       [](const Call& a) { return a[1] * (a[0] - sum_over(a[0] * a[1], a)); }},
      {"_log_softmax_backward_data",
       [](const Call& a) { return a[0] - a[1].exp() * sum_over(a[0], a); }},
      {"dot", [](const Call& a) { return (a[0] * a[1]).sum(); }},
      {"mv", [](const Call& a) { return (a[0] * a[1]).sum(1); }},
      {"addmv", [](const Call& a) { return plus_product(a, a[1].mv(a[2])); }},
      {"addmm", [](const Call& a) { return plus_product(a, a[1].mm(a[2])); }},
      {"baddbmm", [](const Call& a) { return plus_product(a, a[1].bmm(a[2])); }},
  };
  rules["_safe_softmax"] = rules.at("_softmax");
  for (auto more : {logic_rules(), function_rules()}) rules.merge(more);
  return rules;
}

}  // namespace ergon::traced
