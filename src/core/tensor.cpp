#include "core/tensor.hpp"

#include <c10/core/DefaultDtype.h>

#include <mutex>

namespace ergon {
namespace {

struct DefaultType {
  std::mutex mutex;
  std::int64_t users = 0;
  std::optional<caffe2::TypeMeta> replaced;  // The embedding program's.
};

DefaultType& default_type() {
  static DefaultType type;
  return type;
}

}  // namespace

FloatsByDefault::FloatsByDefault() {
  auto& type = default_type();
  const std::scoped_lock lock(type.mutex);
  ++type.users;
  if (c10::get_default_dtype() == at::kFloat) return;
  type.replaced = c10::get_default_dtype();
  c10::set_default_dtype(caffe2::TypeMeta::Make<float>());
}

FloatsByDefault::~FloatsByDefault() {
  auto& type = default_type();
  const std::scoped_lock lock(type.mutex);
  if (--type.users > 0) return;
  if (const auto replaced = std::exchange(type.replaced, std::nullopt))
    c10::set_default_dtype(*replaced);
}

}  // namespace ergon
