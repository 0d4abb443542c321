#include "models/image_registry.hpp"

namespace ergon {
namespace {

constexpr double kReach = 0.4;  // The deviation of the Gaussian that keeps exp(−E) integrable.
constexpr double kInputGain = 4;
constexpr double kReadingGain = 20;

/// Strided convolutions with SiLU, each of whose units adds to the energy, wherever it is.
class Conv final : public Potential {
 public:
  Conv(std::int64_t channels, Generator& generator) {
    for (const auto& [width, side, stride] : std::to_array<std::array<std::int64_t, 3>>(
             {{32, 5, 2}, {48, 4, 2}, {64, 4, 2}, {96, 3, 1}})) {
      const auto add = [&](const char* name, const Tensor& start) {
        return register_parameter(fmt::format("{}{}", name, layers_.size()), start);
      };
      const double spread = std::sqrt(2 / static_cast<double>(channels * side * side));
      layers_.push_back(
          {.weight = add("weight", spread * at::randn({width, channels, side, side}, generator)),
           .bias = add("bias", at::zeros({width})),
           .reading = add("reading", at::zeros({width})),
           .stride = stride,
           .padding = (side - 1) / 2});
      channels = width;
    }
  }

  Tensor forward(const Tensor& x) override {
    auto energy = ((x - 0.5) / kReach).square().sum({1, 2, 3}) / 2;
    auto units = kInputGain * (x - 0.5);
    for (const auto& layer : layers_) {
      units = at::silu(at::conv2d(units, layer.weight.contiguous(at::MemoryFormat::ChannelsLast),
                                  layer.bias, layer.stride, layer.padding)
                           .contiguous(at::MemoryFormat::ChannelsLast));
      energy =
          energy + units.permute({0, 2, 3, 1}).matmul(kReadingGain * layer.reading).sum({1, 2});
    }
    return energy;
  }

 private:
  struct Layer {
    Tensor weight;
    Tensor bias;
    Tensor reading;
    std::int64_t stride;
    std::int64_t padding;
  };
  std::vector<Layer> layers_;
};

}  // namespace

ImagePotentialKind conv_potential() { return {.name = "conv", .make = make_image_potential<Conv>}; }

}  // namespace ergon
