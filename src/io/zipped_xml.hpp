#pragma once

#include <zip.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace ergon::io {

/// A zip archive of XML files, such as a workbook. Each is read as a stream.
class ZippedXml {
 public:
  /// Names come without their namespaces.
  struct Element {
    std::string_view name;
    const char** attributes = nullptr;

    /// Empty if there is none.
    [[nodiscard]] std::string_view operator[](std::string_view attribute) const;
  };

  using OnStart = std::function<void(const Element&)>;
  /// With the text since the last tag.
  using OnEnd = std::function<void(std::string_view name, const std::string& text)>;

  /// `bytes` must outlive it.
  ZippedXml(std::string_view bytes, std::string file);

  [[nodiscard]] bool has(const std::string& entry) const;
  /// Throws if it is damaged, or would expand past the limit.
  void read(const std::string& entry, const OnStart& on_start, const OnEnd& on_end = nullptr);

 private:
  std::string file_;
  std::int64_t bytes_left_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_{nullptr, zip_discard};
};

}  // namespace ergon::io
