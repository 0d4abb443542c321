#pragma once

#include "archive/archive.hpp"
#include "archive/summary_json.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"

namespace ergon {
namespace traced {
class Tracer;
}  // namespace traced

/// What a model file holds, whatever its kind. Each kind also has a static `rebuild(archive)`,
/// which throws if the archive's parts do not fit each other.
struct StoredModel {
  virtual ~StoredModel() = default;

  /// The kind, and the keys of the description that only this kind has.
  [[nodiscard]] virtual nlohmann::json own_description() const = 0;
  [[nodiscard]] virtual NamedTensors tensors() const = 0;
  /// Adds the methods that every export has.
  virtual void trace(traced::Tracer& tracer) const = 0;
  /// A saved TorchScript module with the model's methods.
  [[nodiscard]] virtual std::string script() const = 0;

  /// Computes on `device` from now on. Returns false if this model cannot.
  virtual bool move_to(at::Device /*device*/) { return false; }

  [[nodiscard]] virtual nlohmann::json describe() const {
    auto description = own_description();
    description.update(
        {{"format_version", format_version}, {"settings", settings}, {"summary", summary}});
    if (!forms.is_null()) description["forms"] = forms;
    return description;
  }

  /// Takes what `describe` adds.
  void recall(const nlohmann::json& description) {
    settings = description.at("settings");
    forms = description.value("forms", nlohmann::json());
    summary = description.at("summary");
    format_version = description.at("format_version");
  }

  /// `text` is a `Table`'s, and may be empty.
  void remember_forms(const std::string& text) {
    if (!text.empty()) forms = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!forms.is_null() && !forms.is_object())
      throw bad_input("`forms` must be those of a Table.");
  }

  /// A model that came from a file goes back as it was.
  [[nodiscard]] std::string file_bytes() const {
    return bytes.empty()
               ? write_archive({.description = describe(), .tensors = tensors()}, script())
               : bytes;
  }
  void save(const std::filesystem::path& path) const { write_file(path, file_bytes()); }

  nlohmann::json settings = nlohmann::json::object();
  nlohmann::json forms;  ///< How its table's cells were written. Only the readers know its parts.
  Summary summary;
  int format_version = kFormatVersion;  ///< An older file's, if it came from one.
  bool holds_rows = false;              ///< Of its training data, as such a file may.
  std::string source = "the model";     ///< Its file's name, for messages.
  std::string bytes;                    ///< That file's.
};

}  // namespace ergon
