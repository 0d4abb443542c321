#include "io/images/images.hpp"

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/limits.hpp"
#include "core/text/names.hpp"
#include "image/model.hpp"
#include "io/images/pictures.hpp"

namespace ergon {
namespace {

namespace fs = std::filesystem;

std::string extension_of(const fs::path& path) { return lower_case(path.extension().string()); }

bool is_channel_count(std::int64_t size) { return size == 1 || size == 3; }

/// Calls `visit` for each image of a file. Three axes are a stack of grey images, unless they look
/// like one colour image with its channels last.
void each_image_in(const fs::path& path, const std::string& name, const ImageVisitor& visit) {
  const auto array = io::read_array(path);
  const auto& values = array.values;
  const bool is_one = values.dim() < 3 || io::has_channels_last(values);
  for (std::int64_t i = 0; i < (is_one ? 1 : values.size(0)); ++i) {
    const auto image =
        io::as_image(io::Array{.values = is_one ? values : values[i]}.as_intensities());
    if (!image.defined())
      throw bad_input(
          "{} is {}, and not images. A stack is (N, H, W), (N, H, W, 3) or (N, 3, H, W).",
          path.string(), c10::str(values.sizes()));
    require_image(image,
                  is_one ? path.string() : fmt::format("{}, image {},", path.string(), i + 1));
    visit(is_one ? name : fmt::format("{} {}", name, i + 1), image);
  }
}

bool holds_usable_images(const fs::path& file) try {
  each_image_in(file, "", [](const std::string& /*name*/, const Tensor& /*image*/) {});
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace

namespace io {

bool has_channels_last(const Tensor& values) {
  return values.dim() == 3 && is_channel_count(values.size(2));
}

Tensor as_image(const Tensor& values) {
  if (values.dim() == 2) return values.unsqueeze(0);
  if (has_channels_last(values)) return values.permute({2, 0, 1}).contiguous();
  return values.dim() == 3 && is_channel_count(values.size(0)) ? values : Tensor();
}

Tensor to_pixels(const Tensor& image, at::ScalarType type) {
  return (image.clamp(0, 1) * (type == at::kByte ? 255 : 65535))
      .round()
      .permute({1, 2, 0})
      .contiguous()
      .to(type);
}

Tensor tile(const Tensor& images) {
  const auto across = std::llround(std::ceil(std::sqrt(images.size(0))));
  const auto down = (images.size(0) + across - 1) / across;
  const auto framed =
      at::constant_pad_nd(images, {0, 1, 0, 1, 0, 0, 0, across * down - images.size(0)}, 1);
  return framed.unflatten(0, {down, across})
      .permute({2, 0, 3, 1, 4})
      .flatten(3)
      .flatten(1, 2)
      .slice(1, 0, -1)
      .slice(2, 0, -1);
}

bool is_picture_name(const fs::path& path) {
  const auto extension = extension_of(path);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg" || is_tiff_name(path);
}

bool is_tiff_name(const fs::path& path) {
  return extension_of(path) == ".tif" || extension_of(path) == ".tiff";
}

void write_tiff(const fs::path& path, const Tensor& images, at::ScalarType type) {
  auto pages = images.unbind();
  for (auto& page : pages)
    page = type == at::kByte || type == at::kUInt16 ? to_pixels(page, type)
                                                    : page.permute({1, 2, 0}).to(at::kFloat);
  write_file(path, encode_tiff(at::stack(pages)));
}

void write_images(const fs::path& path, const Tensor& images) {
  if (is_npy_name(path)) {
    write_npy(path, images.permute({0, 2, 3, 1}).squeeze(3));
  } else {
    is_tiff_name(path) ? write_tiff(path, images, at::kFloat) : write_image(path, tile(images));
  }
}

bool is_npy_name(const fs::path& path) { return extension_of(path) == ".npy"; }

void require_image_name(const fs::path& path) {
  if (!is_picture_name(path) && !is_npy_name(path))
    throw bad_input("{} cannot hold an image. End its name in .png, .jpg, .tif or .npy.",
                    path.string());
}

}  // namespace io

Notices each_image(const fs::path& path, const ImageVisitor& visit) {
  if (!fs::is_directory(path)) {
    if (fs::exists(path) && !io::is_npy_name(path) && !io::holds_images(path))
      throw bad_input("{} is not images. Give a folder, PNG, JPEG, TIFF, .npy or IDX.",
                      path.string());
    each_image_in(path, path.filename().string(), visit);
    return {};
  }
  std::vector<fs::path> files;
  std::vector<std::string> skipped;
  for (auto entry = fs::recursive_directory_iterator(path); entry != end(entry); ++entry) {
    const bool is_hidden = entry->path().filename().string().starts_with('.');
    if (is_hidden) entry.disable_recursion_pending();
    if (entry->is_directory() && !entry->is_symlink()) continue;
    if (!is_hidden && io::is_picture_name(entry->path())) {
      files.push_back(entry->path());
    } else {
      skipped.push_back(entry->path().lexically_relative(path).string());
    }
  }
  if (files.empty())
    throw bad_input(
        "{} is a folder with no PNG, JPEG or TIFF file in it; hidden and linked folders are "
        "skipped. Add the images, or give a file.",
        path.string());
  // Beside photographs, a TIFF may be something else, such as a map of depths.
  if (!std::ranges::all_of(files, io::is_tiff_name)) {
    std::erase_if(files, [&](const fs::path& file) {
      if (!io::is_tiff_name(file) || holds_usable_images(file)) return false;
      skipped.push_back(file.lexically_relative(path).string());
      return true;
    });
  }
  std::ranges::sort(files);
  std::ranges::sort(skipped);
  for (const auto& file : files) {
    if (!io::holds_images(file))
      throw bad_input(
          "{} is not a PNG, JPEG or TIFF picture, whatever its name says. Save it again, or remove "
          "it.",
          file.string());
    each_image_in(file, file.lexically_relative(path).string(), visit);
  }
  if (skipped.empty()) return {};
  return {{"files_skipped", fmt::format("Skipped, as hidden or no usable PNG, JPEG or TIFF: {}.",
                                        list_names(skipped))}};
}

Images read_images(const fs::path& path) {
  Images result;
  std::int64_t values = 0;
  std::size_t coloured = 0;
  double brightest = 0;
  result.notices = each_image(path, [&](const std::string& name, const Tensor& image) {
    values += image.numel();
    if (values > kMostCellsInMemory)
      throw bad_input(
          "{} has more than the limit of {} values to hold in memory. Use fewer or smaller images.",
          path.string(), kMostCellsInMemory);
    coloured += image.size(0) == 3 ? 1 : 0;
    brightest = std::max(brightest, scalar(image.max()));
    result.images.push_back(image);
    result.names.push_back(name);
  });
  if (brightest <= io::kDarkImage) result.notices.emplace_back("dark_images", io::kDarkNotice);
  if (coloured == 0 || coloured == result.images.size()) return result;
  for (auto& image : result.images) image = image.expand({3, -1, -1});
  result.notices.emplace_back("grey_as_colour",
                              fmt::format("{} grey images are taken as colour, like the other {}.",
                                          result.images.size() - coloured, coloured));
  return result;
}

void write_image(const fs::path& path, const Tensor& image, const PictureFormat& format) {
  io::require_image_name(path);
  if (image.dim() != 3 || !is_channel_count(image.size(0)) || !image.isfinite().all().item<bool>())
    throw bad_input("write_image: an image must be finite and [C, H, W], with 1 or 3 channels.");
  const auto whole = format.sixteen_bits ? at::kUInt16 : at::kByte;
  if (io::is_npy_name(path)) {
    io::write_npy(path, image.permute({1, 2, 0}).squeeze(2).to(at::kFloat));
  } else if (io::is_tiff_name(path)) {
    io::write_tiff(path, image.unsqueeze(0), format.floats ? at::kFloat : whole);
  } else if (extension_of(path) == ".png") {
    write_file(path, io::encode_png(io::to_pixels(image, whole)));
  } else {
    write_file(path, io::encode_jpeg(io::to_pixels(image)));
  }
}

}  // namespace ergon
