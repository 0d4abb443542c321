#pragma once

#include <arrow/result.h>

#include <string_view>

#include "core/errors.hpp"

// Arrow's statuses as Ergon's errors. `file` names what was being read.
namespace ergon::io {

inline void check(const arrow::Status& status, std::string_view file) {
  if (status.ok()) return;
  throw bad_input("cannot read {}: {}. Check that the file is whole.", file, status.message());
}

template <class Value>
Value check(arrow::Result<Value> result, std::string_view file) {
  check(result.status(), file);
  return std::move(result).ValueUnsafe();
}

}  // namespace ergon::io
