#include "archive/archive.hpp"

#include <c10/util/hash.h>
#include <caffe2/serialize/inline_container.h>

#include <bit>
#include <cstring>
#include <sstream>

#include "core/errors.hpp"
#include "core/limits.hpp"

namespace ergon {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are stored little-endian");

using Records = std::map<std::string, std::string>;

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
  }
  return tensors;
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
    const auto [data, length] = reader.getRecord(name);
    records[name].assign(static_cast<const char*>(data.get()), length);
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
  auto& packed = records[kTensors];
  for (const auto& [name, tensor] : archive.tensors) {
    const auto values = tensor.detach().cpu().contiguous();
    description["tensors"][name] = {{"type", c10::getDtypeNames(values.scalar_type()).first},
                                    {"shape", values.sizes().vec()},
                                    {"offset", packed.size()}};
    packed.append(static_cast<const char*>(values.const_data_ptr()), values.nbytes());
  }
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
  for (const auto& [name, data] : records) writer.writeRecord(name, data.data(), data.size());
  writer.writeEndOfFile();
  if (bytes.size() > kLargestModelBytes)
    throw bad_input("the file would have {} bytes, and the limit is {}. Fit a smaller model.",
                    bytes.size(), kLargestModelBytes);
  return bytes;
}

Archive read_archive(const std::string& bytes, const std::string& name) {
  const auto refuse = [&](std::string_view cause) {
    return bad_input(
        "{} is not a whole Ergon file: {}. Use a file that ergon wrote, or copy it again.", name,
        cause);
  };
  Archive archive;
  try {
    const auto records = read_records(bytes);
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
      archive.tensors = unpack_tensors(description.at("tensors"), records.at(kTensors));
      archive.bytes = bytes;
      return archive;
    }
  } catch (const Error& error) {
    throw refuse(error.what());
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {
    throw refuse(bytes.empty() ? "it is empty" : "it is damaged, or of another kind");
  }
  throw bad_input("{} has format version {}, and this Ergon reads up to {}. Upgrade Ergon.", name,
                  archive.description.at("format_version").dump(), kFormatVersion);
}

}  // namespace ergon
