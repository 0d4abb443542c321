// Loading runs a module's `__setstate__`, and even compiling runs its default arguments. So the
// check reads the source, which it only parses.

#include "archive/pure_script.hpp"

#include <torch/csrc/jit/frontend/parser.h>
#include <torch/csrc/jit/mobile/file_format.h>
#include <torch/csrc/jit/runtime/operator.h>
#include <torch/csrc/jit/serialization/import.h>

#include <set>
#include <sstream>

#include "archive/archive.hpp"
#include "core/errors.hpp"
#include "core/text/names.hpp"

namespace ergon {
namespace {

namespace jit = torch::jit;

/// What the interpreter itself does to numbers, lists, strings and autograd, between spaces.
constexpr std::string_view kInterpreterOperators =
    " Bool Complex ComplexImplicit Delete EnumName EnumValue Float FloatImplicit Generator Int "
    "IntImplicit ModuleContainerIndex NumToTensor RaiseException ScalarImplicit Size StringIndex "
    "TupleIndex __contains__ __derive_index __getitem__ __interpolate __is__ __isnot__ __not__ "
    "__range_length __round_to_zero_floordiv _get_tracing_state _infer_size _list_to_tensor "
    "_no_grad_embedding_renorm_ _pack_sequence _set_item _tensor_to_list _unwrap_optional abs "
    "append as_tensor backward broadcast_shapes clear count cpu cuda data degrees device dict "
    "divmod dtype element_size endswith extend fabs factorial find floordiv format gamma get "
    "get_autocast_dtype grad has_torch_function index insert is_autocast_cpu_enabled "
    "is_autocast_enabled is_cpu is_cuda is_grad_enabled is_meta is_mkldnn is_mps is_nested "
    "is_quantized is_scripting is_sparse is_xla is_xpu items itemsize join keys layout len list "
    "lower mathremainder max min modf nbytes percentFormat pop popitem radians rangelist remove "
    "replace requires_grad reverse set_grad_enabled setdefault sorted startswith str strip tensor "
    "tolist type unchecked_cast unchecked_unwrap_optional update upper warn ";

constexpr std::string_view kCustomClasses = "__torch__.torch.classes";

Error impure(std::string_view name) {
  return bad_input("its code uses {}, and Ergon runs only pure tensor operators", in_quotes(name));
}

auto overloads_of(const std::string& name) {
  return jit::getAllOperatorsFor(c10::Symbol::aten(name));
}

bool is_pure(const std::string& name) {
  if (is_listed(kInterpreterOperators, name)) return true;
  bool has_tensors = false;
  for (const auto& overload : overloads_of(name)) {
    if (overload->schema().argumentIndexWithName("filename")) return false;
    has_tensors |= overload->isC10Op() &&
                   c10::toString(overload->schema()).find("Tensor") != std::string::npos;
  }
  return has_tensors;
}

/// `value.name(…)` calls the operator of that name, if there is one that takes an argument.
void check_member(const std::string& name) {
  const auto takes_arguments = [](const auto& one) { return !one->schema().arguments().empty(); };
  // `seed` is a common name for a member, and touches only a generator of the module's own.
  if (name != "seed" && std::ranges::any_of(overloads_of(name), takes_arguments) && !is_pure(name))
    throw impure(name);
}

/// Such as `torch.add` or `self.layer.weight`. TorchScript's own modules may stand only in a whole
/// name, so that no variable can come to mean one.
void check_name(const std::vector<std::string>& parts) {
  const auto whole = fmt::to_string(fmt::join(parts, "."));
  const auto& root = parts.front();
  if (root == "torch" || root == "ops") {
    const auto module = whole.substr(0, whole.size() - parts.back().size());
    if (!std::set<std::string>{"torch.", "torch.autograd.", "ops.aten.", "ops.prim."}.contains(
            module) ||
        !is_pure(parts.back()))
      throw impure(whole);
  } else if (root == "__torch__") {
    if (whole == root || whole == "__torch__.torch" || whole.starts_with(kCustomClasses))
      throw impure(whole);
  } else if (root == "print" || root == "fork" || root == "getattr" ||
             root.starts_with("awaitable") || root.starts_with("rpc_")) {
    throw impure(whole);
  } else {
    std::ranges::for_each(std::span(parts).subspan(1), check_member);
  }
}

/// A list of modules names its members as `getattr(self, "0")`. Gives that name.
std::optional<std::string> member_got_by(const jit::TreeRef& tree) {
  if (tree->kind() != jit::TK_APPLY) return std::nullopt;
  const jit::Apply call(tree);
  if (call.callee().kind() != jit::TK_VAR || jit::Var(call.callee()).name().name() != "getattr" ||
      call.inputs().size() < 2 || call.inputs()[1].kind() != jit::TK_STRINGLITERAL)
    return std::nullopt;
  return jit::StringLiteral(call.inputs()[1]).text();
}

void check_tree(jit::TreeRef tree) {
  // A class declares its members, which may be called `ops` or `fork`.
  if (tree->kind() == jit::TK_ASSIGN && !jit::Assign(tree).rhs().present())
    tree = jit::Assign(tree).type().tree();
  std::vector<std::string> parts;
  for (; tree->kind() == '.'; tree = jit::Select(tree).value().get())
    parts.insert(parts.begin(), jit::Select(tree).selector().name());
  if (tree->kind() == jit::TK_VAR) {
    parts.insert(parts.begin(), jit::Var(tree).name().name());
    check_name(parts);
    return;
  }
  auto children = tree->trees();
  if (const auto member = member_got_by(tree)) {
    parts.push_back(*member);
    children.erase(children.begin());
  }
  std::ranges::for_each(parts, check_member);
  std::ranges::for_each(children, check_tree);
}

void check_source(const std::string& source) {
  jit::Parser parser(std::make_shared<jit::Source>(source));
  for (auto& lexer = parser.lexer(); lexer.cur().kind != jit::TK_EOF;)
    check_tree(lexer.cur().kind == jit::TK_CLASS_DEF ? parser.parseClass()
                                                     : parser.parseFunction(/*is_method=*/false));
}

}  // namespace

jit::Module load_pure_script(const std::string& bytes) {
  // LibTorch's other formats keep their code elsewhere.
  std::istringstream stream(bytes);
  TORCH_CHECK(jit::getFileFormat(stream) == jit::FileFormat::ZipFileFormat);
  for (const auto& [record, text] : read_records(bytes)) {
    // The zip reader ignores letter case.
    const auto name = lower_case(record);
    TORCH_CHECK(name != "model.json");
    if (name.starts_with("code/") && name.ends_with(".py")) check_source(text);
    if (name.ends_with(".pkl") && text.find(kCustomClasses) != std::string::npos)
      throw impure("torch.classes");
  }
  return jit::load(stream, at::kCPU);
}

}  // namespace ergon
