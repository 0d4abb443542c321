#include "io/zipped_xml.hpp"

#include <expat.h>

#include <algorithm>
#include <exception>
#include <vector>

#include "core/errors.hpp"
#include "core/limits.hpp"

namespace ergon::io {
namespace {

constexpr char kAfterNamespace = ' ';

std::string_view local(std::string_view name) {
  return name.substr(name.rfind(kAfterNamespace) + 1);
}

Error damaged(const std::string& file, std::string_view cause) {
  return bad_input("cannot read {}: {}. Check that the file is whole.", file, cause);
}

/// No exception may pass through Expat, which is C.
struct Parsing {
  std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser{
      XML_ParserCreateNS(nullptr, kAfterNamespace), XML_ParserFree};
  const ZippedXml::OnStart* on_start = nullptr;
  const ZippedXml::OnEnd* on_end = nullptr;
  const std::string* file = nullptr;
  std::string text = {};
  std::exception_ptr error = nullptr;

  static void call(void* parsing, const auto& work) {
    auto& self = *static_cast<Parsing*>(parsing);
    try {
      if (!self.error) work(self);
    } catch (...) {
      self.error = std::current_exception();
      XML_StopParser(self.parser.get(), XML_FALSE);
    }
  }

  void listen() {
    XML_SetUserData(parser.get(), this);
    XML_SetElementHandler(
        parser.get(),
        [](void* parsing, const char* name, const char** attributes) {
          call(parsing, [&](Parsing& self) {
            self.text.clear();
            (*self.on_start)({.name = local(name), .attributes = attributes});
          });
        },
        [](void* parsing, const char* name) {
          call(parsing, [&](Parsing& self) {
            if (*self.on_end) (*self.on_end)(local(name), self.text);
            self.text.clear();
          });
        });
    XML_SetCharacterDataHandler(parser.get(), [](void* parsing, const char* part, int size) {
      call(parsing, [&](Parsing& self) { self.text.append(part, size); });
    });
    // Its entities could expand without limit, and no workbook has one.
    XML_SetStartDoctypeDeclHandler(
        parser.get(), [](void* parsing, const char*, const char*, const char*, int) {
          call(parsing, [](Parsing& self) { throw damaged(*self.file, "it declares a DOCTYPE"); });
        });
  }
};

}  // namespace

std::string_view ZippedXml::Element::operator[](std::string_view attribute) const {
  for (const auto* const* pair = attributes; *pair != nullptr; pair += 2) {
    if (local(pair[0]) == attribute) return pair[1];
  }
  return {};
}

ZippedXml::ZippedXml(std::string_view bytes, std::string file)
    : file_(std::move(file)),
      bytes_left_(std::clamp(kLargestExpansion * std::ssize(bytes), kSmallExpansionBytes,
                             kLargestWorkbookBytes)) {
  auto* const source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  if (source != nullptr) archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (archive_) return;
  zip_source_free(source);
  throw damaged(file_, "its zip directory is damaged");
}

bool ZippedXml::has(const std::string& entry) const {
  return zip_name_locate(archive_.get(), entry.c_str(), ZIP_FL_NOCASE) >= 0;
}

void ZippedXml::read(const std::string& entry, const OnStart& on_start, const OnEnd& on_end) {
  zip_stat_t facts{};
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> stream(
      zip_fopen(archive_.get(), entry.c_str(), ZIP_FL_NOCASE), zip_fclose);
  if (!stream || zip_stat(archive_.get(), entry.c_str(), ZIP_FL_NOCASE, &facts) != 0)
    throw damaged(file_, zip_strerror(archive_.get()));
  if (std::cmp_greater(facts.size, bytes_left_))
    throw bad_input(
        "{} expands to more than the limit of {} times its size, or {} bytes. Save the sheet as "
        "CSV.",
        file_, kLargestExpansion, kLargestWorkbookBytes);
  auto left = static_cast<std::int64_t>(facts.size);
  bytes_left_ -= left;

  Parsing parsing{.on_start = &on_start, .on_end = &on_end, .file = &file_};
  parsing.listen();
  std::vector<char> buffer(1 << 16);
  for (std::int64_t size = 1; size > 0;) {
    size = zip_fread(stream.get(), buffer.data(), buffer.size());
    if (size < 0) throw damaged(file_, zip_file_strerror(stream.get()));
    left -= size;
    if (left < 0) throw damaged(file_, "a part is longer than it says");
    if (XML_Parse(parsing.parser.get(), buffer.data(), static_cast<int>(size), size == 0 ? 1 : 0) ==
        XML_STATUS_OK)
      continue;
    if (parsing.error) std::rethrow_exception(parsing.error);
    throw damaged(file_, XML_ErrorString(XML_GetErrorCode(parsing.parser.get())));
  }
}

}  // namespace ergon::io
