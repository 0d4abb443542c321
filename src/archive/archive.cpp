#include "archive/archive.hpp"

#include <c10/util/hash.h>
#include <caffe2/serialize/inline_container.h>

#include <bit>
#include <cstring>
#include <sstream>

#include "archive/pieces.hpp"
#include "core/errors.hpp"
#include "core/limits.hpp"
#include "core/narrowing.hpp"

namespace ergon {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are stored little-endian");

constexpr const char* kDescription = "extra/ergon.json";
constexpr const char* kTensors = "extra/ergon.bin";

/// `description` must lack the checksum.
std::string checksum(const nlohmann::json& description, const Records& records) {
  std::string digests = description.dump();
  for (const auto& [name, bytes] : records) {
    if (name != kDescription)
      digests += fmt::format("\n{} {}", name, c10::sha1(bytes + "\n").str());
  }
  return c10::sha1(digests).str();
}

NamedTensors unpack_tensors(const nlohmann::json& index, std::string_view bytes) {
  NamedTensors tensors;
  for (const auto& [name, entry] : index.items()) {
    const auto type = c10::getStringToDtypeMap().at(entry.at("type"));
    const auto shape = entry.at("shape").get<std::vector<std::int64_t>>();
    const auto size = at::empty(shape, at::dtype(type).device(at::kMeta)).nbytes();
    const auto part = bytes.substr(entry.at("offset").get<std::size_t>(), size);
    if (part.size() != size) throw bad_input("the tensor {} is larger than the file", name);
    tensors[name] = at::empty(shape, type);
    if (size > 0) std::memcpy(tensors[name].mutable_data_ptr(), part.data(), size);
    if (entry.value("widened", false)) tensors[name] = tensors[name].to(at::kDouble);
  }
  return tensors;
}

/// Of numbers, only padding shrinks enough to pay for the time that loading then takes.
bool is_worth_compressing(std::string_view name, std::string_view bytes) {
  if (name.ends_with(".py") || name.ends_with(".pkl") || name == kDescription) return true;
  std::size_t zeros = 0;
  for (std::size_t i = 0; i + 8 <= bytes.size(); i += 8)
    zeros += bytes.substr(i, 8) == std::string_view("\0\0\0\0\0\0\0\0", 8) ? 8 : 0;
  return 20 * zeros > bytes.size();
}

}  // namespace

Records read_records(const std::string& bytes) {
  std::istringstream stream(bytes);
  caffe2::serialize::PyTorchStreamReader reader(&stream);
  Records records;
  std::uintmax_t room = kLargestModelBytes;
  for (const auto& name : reader.getAllRecords()) {
    const auto size = reader.getRecordSize(name);
    if (size > room) {
      throw bad_input("it declares more than the limit of {} bytes", kLargestModelBytes);
    }
    room -= size;
    if (name == "version" || name == "byteorder" || name.starts_with(".data/")) continue;
    // LibTorch says nothing if it cannot inflate a record, so the checksum must find zeros there.
    auto& data = records[name] = std::string(size, '\0');
    reader.getRecord(name, data.data(), size);
  }
  return records;
}

std::string write_archive(const Archive& archive, const std::string& script) {
  auto records = script.empty() ? Records() : read_records(script);
  // These map the code back to its source. They are most of a small file, and can hold paths.
  std::erase_if(records, [](const auto& record) { return record.first.ends_with(".debug_pkl"); });
  auto description = archive.description;
  description["format_version"] = kFormatVersion;
  description["tensors"] = nlohmann::json::object();
  std::string packed;
  for (const auto& [name, tensor] : archive.tensors) {
    const auto values = narrowed(tensor.detach().cpu()).contiguous();
    description["tensors"][name] = {{"type", c10::getDtypeNames(values.scalar_type()).first},
                                    {"shape", values.sizes().vec()},
                                    {"offset", packed.size()}};
    if (values.dtype() != tensor.dtype()) description["tensors"][name]["widened"] = true;
    packed.append(static_cast<const char*>(values.const_data_ptr()), values.nbytes());
    packed.resize((packed.size() + 7) / 8 * 8);
  }
  description["pieces"] = cut_into_pieces(packed, records, kTensors);
  description["checksum"] = checksum(description, records);
  records[kDescription] = description.dump();

  std::string bytes;
  caffe2::serialize::PyTorchStreamWriter writer([&](const void* data, std::size_t size) {
    // A null pointer asks to skip ahead.
    data == nullptr ? bytes.append(size, '\0') : bytes.append(static_cast<const char*>(data), size);
    return size;
  });
  if (!script.empty()) {
    std::istringstream stream(script);
    writer.setMinVersion(caffe2::serialize::PyTorchStreamReader(&stream).version());
  }
  // A checkpoint is written often, and is not kept.
  for (const auto& [name, data] : records)
    writer.writeRecord(name, data.data(), data.size(),
                       !script.empty() && is_worth_compressing(name, data));
  writer.writeEndOfFile();
  // Reading counts the bytes before compression.
  std::size_t size = 0;
  for (const auto& [name, data] : records) size += data.size();
  size = std::max({size, packed.size(), bytes.size()});
  if (size > kLargestModelBytes)
    throw bad_input("the file would have {} bytes, and the limit is {}. Fit a smaller model.", size,
                    kLargestModelBytes);
  return bytes;
}

Archive read_archive(std::string bytes, const std::string& name) {
  const auto refuse = [&](std::string_view cause) {
    return bad_input(
        "{} is not a whole Ergon file: {}. Use a file that ergon wrote, or copy it again.", name,
        cause);
  };
  Archive archive;
  try {
    auto records = read_records(bytes);
    if (!records.contains(kDescription)) throw bad_input("it has no ergon.json");
    auto& description = archive.description;
    // Nothing that Ergon writes nests deeply, and serialising is recursive.
    description = nlohmann::json::parse(records.at(kDescription), [](int depth, auto, auto&) {
      if (depth > 16) throw bad_input("its description nests too deeply");
      return true;
    });
    if (description.at("format_version").get<int>() <= kFormatVersion) {
      const std::string stated = description.at("checksum");
      description.erase("checksum");
      if (stated != checksum(description, records)) throw bad_input("its checksum does not match");
      const auto packed = description.contains("pieces")
                              ? join_pieces(description["pieces"], records)
                              : std::move(records.at(kTensors));
      records.clear();
      archive.tensors = unpack_tensors(description.at("tensors"), packed);
      description.erase("pieces");
    }
  } catch (const Error& error) {
    throw refuse(error.what());
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {
    throw refuse(bytes.empty() ? "it is empty" : "it is damaged, or of another kind");
  }
  if (const auto& version = archive.description.at("format_version");
      version.get<int>() > kFormatVersion)
    throw bad_input("{} has format version {}, and this Ergon reads up to {}. Upgrade Ergon.", name,
                    version.dump(), kFormatVersion);
  archive.bytes = std::move(bytes);
  return archive;
}

}  // namespace ergon
