#include <tiffio.h>

#include <charconv>

#include "core/errors.hpp"
#include "io/images/pictures.hpp"

namespace ergon::io {
namespace {

constexpr std::int64_t kMostTiffBytes = 1LL << 31;  // Decoded.
constexpr int kMostSamples = 64;

/// libtiff on bytes in memory. Its callbacks only keep the first error, for `require` to throw.
class Tiff {
 public:
  Tiff(std::string contents, std::string file, const char* mode)
      : bytes(std::move(contents)), file_(std::move(file)) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMostTiffBytes / 2);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    codec_.reset(TIFFClientOpenExt(
        "", mode, this, read, write, seek, [](thandle_t) { return 0; },
        [](thandle_t self) -> toff_t { return static_cast<Tiff*>(self)->bytes.size(); }, map,
        [](thandle_t, void*, toff_t) {}, options.get()));
    require(codec_ != nullptr);
  }

  [[nodiscard]] TIFF* get() const { return codec_.get(); }

  template <class Value>
  [[nodiscard]] Value tag(std::uint32_t name, Value value = 0) const {
    TIFFGetFieldDefaulted(get(), name, &value);
    return value;
  }

  void require(bool holds, std::string_view cause = "it is cut short") const {
    if (!holds) throw damaged_picture(file_, error_.empty() ? cause : error_);
  }

  mutable std::string bytes;  // The callbacks change what is mutable.

 private:
  static int keep_error(TIFF* /*codec*/, void* self, const char* /*module*/, const char* form,
                        va_list values) {
    std::array<char, 200> text{};
    std::ignore = std::vsnprintf(text.data(), text.size(), form, values);
    if (auto& error = static_cast<Tiff*>(self)->error_; error.empty()) error = text.data();
    return 1;
  }

  static tmsize_t read(thandle_t handle, void* out, tmsize_t size) {
    auto& self = *static_cast<Tiff*>(handle);
    const auto count = self.bytes.copy(static_cast<char*>(out), size,
                                       std::min<toff_t>(self.place_, self.bytes.size()));
    self.place_ += count;
    return static_cast<tmsize_t>(count);
  }

  static tmsize_t write(thandle_t handle, void* data, tmsize_t size) {
    auto& self = *static_cast<Tiff*>(handle);
    self.bytes.resize(std::max<std::size_t>(self.bytes.size(), self.place_ + size));
    std::copy_n(static_cast<const char*>(data), size, &self.bytes[self.place_]);
    self.place_ += size;
    return size;
  }

  /// Unless it may map the file, libtiff takes a small uncompressed tile for a damaged one.
  static int map(thandle_t handle, void** start, toff_t* size) {
    auto& self = *static_cast<Tiff*>(handle);
    *start = self.bytes.data();
    *size = self.bytes.size();
    return 1;
  }

  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    auto& self = *static_cast<Tiff*>(handle);
    if (whence != SEEK_CUR) self.place_ = whence == SEEK_END ? self.bytes.size() : 0;
    return self.place_ += offset;
  }

  std::string file_;
  mutable std::string error_;
  mutable toff_t place_ = 0;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> codec_{nullptr,
                                                     TIFFClose};  // Last, since closing writes.
};

struct SampleType {
  std::uint16_t format;
  std::uint16_t bits;
  at::ScalarType type;
};

constexpr std::array kSampleTypes{
    SampleType{.format = SAMPLEFORMAT_UINT, .bits = 8, .type = at::kByte},
    SampleType{.format = SAMPLEFORMAT_UINT, .bits = 16, .type = at::kUInt16},
    SampleType{.format = SAMPLEFORMAT_UINT, .bits = 32, .type = at::kUInt32},
    SampleType{.format = SAMPLEFORMAT_INT, .bits = 8, .type = at::kChar},
    SampleType{.format = SAMPLEFORMAT_INT, .bits = 16, .type = at::kShort},
    SampleType{.format = SAMPLEFORMAT_INT, .bits = 32, .type = at::kInt},
    SampleType{.format = SAMPLEFORMAT_IEEEFP, .bits = 16, .type = at::kHalf},
    SampleType{.format = SAMPLEFORMAT_IEEEFP, .bits = 32, .type = at::kFloat},
    SampleType{.format = SAMPLEFORMAT_IEEEFP, .bits = 64, .type = at::kDouble}};

/// Fills `[H, W, samples]` from strips or tiles, of all samples together or of each by itself.
void read_samples(const Tiff& tiff, const Tensor& page) {
  const bool is_tiled = TIFFIsTiled(tiff.get()) != 0;
  const std::int64_t together =
      tiff.tag<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? 1 : page.size(2);
  const std::int64_t width = is_tiled ? tiff.tag<std::uint32_t>(TIFFTAG_TILEWIDTH) : page.size(1);
  const std::int64_t height =
      is_tiled
          ? tiff.tag<std::uint32_t>(TIFFTAG_TILELENGTH)
          : std::min<std::int64_t>(tiff.tag<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), page.size(0));
  tiff.require(
      width > 0 && height > 0 && width <= kMostTiffBytes / height / together / page.element_size(),
      "its tiles have an absurd size");
  const auto piece = at::empty({height, width, together}, page.options());
  const auto row_bytes = width * together * page.element_size();
  for (std::int64_t sample = 0; sample < page.size(2); sample += together) {
    for (std::int64_t y = 0; y < page.size(0); y += height) {
      for (std::int64_t x = 0; x < page.size(1); x += width) {
        const auto place =
            page.slice(0, y, y + height).slice(1, x, x + width).slice(2, sample, sample + together);
        const auto size =
            is_tiled ? TIFFReadEncodedTile(tiff.get(), TIFFComputeTile(tiff.get(), x, y, 0, sample),
                                           piece.data_ptr(), height * row_bytes)
                     : TIFFReadEncodedStrip(tiff.get(), TIFFComputeStrip(tiff.get(), y, sample),
                                            piece.data_ptr(), height * row_bytes);
        tiff.require(size >= place.size(0) * row_bytes);
        place.copy_(piece.slice(0, 0, place.size(0)).slice(1, 0, place.size(1)));
      }
    }
  }
}

bool has_alpha(const Tiff& tiff) {
  std::uint16_t count = 0;
  const std::uint16_t* kinds = nullptr;
  TIFFGetFieldDefaulted(tiff.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
  return count > 0 && kinds[0] != EXTRASAMPLE_UNSPECIFIED;
}

std::string_view description_of(const Tiff& tiff) {
  return tiff.tag<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
}

bool is_grey(const Tiff& tiff, std::uint16_t colours, std::uint16_t bits) {
  std::array<const std::uint16_t*, 3> ramps{};
  auto& [red, green, blue] = ramps;
  if (colours != PHOTOMETRIC_PALETTE ||
      TIFFGetField(tiff.get(), TIFFTAG_COLORMAP, &red, &green, &blue) == 0)
    return colours == PHOTOMETRIC_MINISBLACK || colours == PHOTOMETRIC_MINISWHITE;
  return std::ranges::all_of(
      ramps, [&](const auto* ramp) { return std::equal(ramp, ramp + (1U << bits), ramps[0]); });
}

/// ImageJ may list only a stack's first page. The others follow its pixels, uncompressed.
void read_unlisted_pages(const Tiff& tiff, std::vector<Tensor>& pages) {
  const auto description = description_of(tiff);
  tiff.require(description.find(R"("truncated": true)") == std::string_view::npos,
               "it lists only the first page of its stack");
  constexpr std::string_view kCount = "\nimages=";
  const auto place = description.find(kCount);
  if (!description.starts_with("ImageJ=") || place == std::string_view::npos) return;
  std::size_t count = 0;
  std::from_chars(description.data() + place + kCount.size(), description.end(), count);
  if (count <= pages.size()) return;
  const auto first = pages[0];
  const auto start = TIFFGetStrileOffset(tiff.get(), 0);
  tiff.require(
      pages.size() == 1 && tiff.tag<std::uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_NONE &&
          tiff.tag<std::uint16_t>(TIFFTAG_ORIENTATION) == ORIENTATION_TOPLEFT &&
          tiff.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE) == 8 * first.element_size() &&
          start <= tiff.bytes.size() && count <= (tiff.bytes.size() - start) / first.nbytes(),
      "it has fewer pages than ImageJ says");
  auto values = at::empty({static_cast<std::int64_t>(count) * first.numel(), first.element_size()},
                          at::kByte);
  tiff.bytes.copy(static_cast<char*>(values.data_ptr()), values.nbytes(), start);
  if (TIFFIsByteSwapped(tiff.get()) != 0) values = values.flip(1);
  if (tiff.tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_MINISWHITE) values.bitwise_not_();
  pages = values.view(first.scalar_type())
              .view({-1, first.size(0), first.size(1), first.size(2)})
              .unbind();
}

/// A grey page of several samples is as many images, which is how a microscope's channels are
/// saved.
std::vector<Tensor> read_page(const Tiff& tiff, const std::string& file, std::int64_t& bytes_left) {
  const std::int64_t width = tiff.tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH);
  const std::int64_t height = tiff.tag<std::uint32_t>(TIFFTAG_IMAGELENGTH);
  require_picture_size(width, height, file);
  const auto colours = tiff.tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  const std::int64_t samples = tiff.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const auto bits = tiff.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const auto orientation = tiff.tag<std::uint16_t>(TIFFTAG_ORIENTATION);
  const auto* const known = std::ranges::find_if(kSampleTypes, [&](const auto& kind) {
    return kind.bits == bits && kind.format == tiff.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  });
  tiff.require(samples >= (colours == PHOTOMETRIC_RGB ? 3 : 1) && samples <= kMostSamples &&
                   tiff.tag<std::uint32_t>(TIFFTAG_IMAGEDEPTH) == 1,
               "its pixels have an unknown layout");
  bytes_left -= width * height * std::max<std::int64_t>(4, samples * bits / 8);
  if (bytes_left < 0)
    throw bad_input("{} expands to more than the limit of {} bytes. Split the stack.", file,
                    kMostTiffBytes);

  const bool is_plain =
      known != kSampleTypes.end() &&
      (colours == PHOTOMETRIC_MINISBLACK || colours == PHOTOMETRIC_RGB ||
       (colours == PHOTOMETRIC_MINISWHITE && known->format == SAMPLEFORMAT_UINT) ||
       // ImageJ's palette only tints its grey values on the screen.
       (colours == PHOTOMETRIC_PALETTE && description_of(tiff).starts_with("ImageJ=")));
  if (!is_plain) {
    // libtiff turns palettes, JPEG's colours and the like into eight bits of RGB. Asked for the
    // file's own orientation, it flips nothing.
    tiff.require(bits <= 8, "its colours have an unknown coding");
    const auto rgba = at::empty({height, width, 4}, at::kByte);
    tiff.require(TIFFReadRGBAImageOriented(tiff.get(), width, height,
                                           static_cast<std::uint32_t*>(rgba.data_ptr()),
                                           orientation, /*stop_on_error=*/1) != 0);
    return {upright(rgba.slice(2, 0, is_grey(tiff, colours, bits) ? 1 : 3), orientation)};
  }
  auto page = at::empty({height, width, samples}, known->type);
  read_samples(tiff, page);
  if (colours == PHOTOMETRIC_MINISWHITE) page.view(at::kByte).bitwise_not_();
  page = upright(page, orientation);
  auto channels = page.split(1, 2);
  const std::size_t own = colours == PHOTOMETRIC_RGB ? 3 : 1;
  if (has_alpha(tiff) && channels.size() > own)
    channels.erase(channels.begin() + static_cast<std::ptrdiff_t>(own));
  if (colours != PHOTOMETRIC_RGB) return channels;
  if (channels.size() > own)
    throw bad_input(
        "{} has {} channels: red, green, blue and more that are not transparency. Save it as RGB, "
        "or as a stack of grey pages.",
        file, channels.size());
  return {page.slice(2, 0, 3)};
}

}  // namespace

Tensor decode_tiff(std::string_view bytes, const std::string& file) {
  const Tiff tiff(std::string(bytes), file, "r");
  std::vector<Tensor> pages;
  for (auto bytes_left = kMostTiffBytes;; tiff.require(TIFFReadDirectory(tiff.get()) != 0)) {
    // Thumbnails and masks are no part of a stack.
    if ((tiff.tag<std::uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) ==
        0)
      std::ranges::copy(read_page(tiff, file, bytes_left), std::back_inserter(pages));
    if (TIFFLastDirectory(tiff.get()) != 0) break;
  }
  tiff.require(!pages.empty(), "it has no picture");
  if (TIFFCurrentDirectory(tiff.get()) == 0) read_unlisted_pages(tiff, pages);
  for (const auto& page : pages) {
    if (page.sizes() != pages[0].sizes() || page.dtype() != pages[0].dtype())
      throw bad_input("the pages of {} differ in size or type. Save each as a file of its own.",
                      file);
  }
  return pages.size() == 1 ? pages[0].contiguous() : at::stack(pages);
}

std::string encode_tiff(const Tensor& pages) {
  const auto& kind = *std::ranges::find(kSampleTypes, pages.scalar_type(), &SampleType::type);
  const Tiff tiff({}, "the picture", std::cmp_less(pages.nbytes(), kMostTiffBytes) ? "w" : "w8");
  for (const auto& page : pages.contiguous().unbind()) {
    const std::initializer_list<std::pair<std::uint32_t, std::int64_t>> tags{
        {TIFFTAG_IMAGEWIDTH, page.size(1)},
        {TIFFTAG_IMAGELENGTH, page.size(0)},
        {TIFFTAG_ROWSPERSTRIP, page.size(0)},
        {TIFFTAG_SAMPLESPERPIXEL, page.size(2)},
        {TIFFTAG_BITSPERSAMPLE, kind.bits},
        {TIFFTAG_SAMPLEFORMAT, kind.format},
        {TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG},
        {TIFFTAG_PHOTOMETRIC, page.size(2) == 1 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB}};
    for (const auto& [name, value] : tags)
      tiff.require(TIFFSetField(tiff.get(), name, static_cast<int>(value)) != 0);
    tiff.require(TIFFWriteEncodedStrip(tiff.get(), 0, page.data_ptr(),
                                       static_cast<tmsize_t>(page.nbytes())) >= 0 &&
                 TIFFWriteDirectory(tiff.get()) != 0);
  }
  return tiff.bytes;
}

}  // namespace ergon::io
