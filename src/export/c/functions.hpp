#pragma once

#include "export/graph/program.hpp"

namespace ergon::traced {

/// A program's methods as C functions on the runtime. All of their names start with `ergon_`, and
/// none of the text is a user's.
class Functions {
 public:
  explicit Functions(const Program& program);

  /// The constants, and then `ergon_method_<name>` for each method. That takes a pointer for each
  /// argument, then any count of items, any work array, and the result.
  [[nodiscard]] const std::string& code() const { return code_; }
  /// In doubles, of the method that needs most.
  [[nodiscard]] std::int64_t work_size() const { return work_size_; }

 private:
  std::string code_;
  std::int64_t work_size_ = 1;
};

}  // namespace ergon::traced
