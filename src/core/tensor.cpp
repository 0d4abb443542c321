#include "core/tensor.hpp"

#include <c10/core/DefaultDtype.h>

#include "core/borrowed_setting.hpp"

namespace ergon {
namespace {

constinit BorrowedSetting default_type;

}  // namespace

FloatsByDefault::FloatsByDefault() {
  default_type.borrow([](auto& undo) {
    const auto own = c10::get_default_dtype();
    if (own == at::kFloat) return;
    undo.emplace_back([own] { c10::set_default_dtype(own); });
    c10::set_default_dtype(caffe2::TypeMeta::Make<float>());
  });
}

FloatsByDefault::~FloatsByDefault() { default_type.give_back(); }

}  // namespace ergon
