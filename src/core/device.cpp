#include "core/device.hpp"

#include "core/borrowed_setting.hpp"
#include "core/errors.hpp"

namespace ergon {
namespace {

at::Device parse_device(const std::string& name) try {
  const at::Device device(name);
  // A back end from outside LibTorch registers itself as private use.
  TORCH_CHECK(device.is_cpu() || device.is_cuda() || device.is_privateuseone());
  return device;
} catch (const c10::Error&) {
  throw bad_input("there is no device called {:?}. Choose cpu, cuda or cuda:N.", name);
}

constinit BorrowedSetting precision;

}  // namespace

FullPrecision::FullPrecision() {
  precision.borrow([](auto& undo) {
    for (const auto operation : {at::Float32Op::CONV, at::Float32Op::MATMUL}) {
      const auto set = [operation](at::Float32Precision wanted) {
        at::globalContext().setFloat32Precision(at::Float32Backend::CUDA, operation, wanted);
      };
      if (at::globalContext().float32Precision(at::Float32Backend::CUDA, operation) !=
          at::Float32Precision::TF32)
        continue;
      undo.emplace_back([set] { set(at::Float32Precision::TF32); });
      set(at::Float32Precision::IEEE);
    }
  });
}

FullPrecision::~FullPrecision() { precision.give_back(); }

at::Device find_device(const std::string& name, std::int64_t rank) {
  const auto device = parse_device(name);
  if (device.is_cpu()) return at::kCPU;
  if (!c10::impl::hasDeviceGuardImpl(device.type()))
    throw bad_input(
        "cannot use {}: this Ergon was built on a LibTorch for CPUs only. Use the cpu, or build it "
        "on a CUDA LibTorch.",
        name);
  const auto count = c10::impl::getDeviceGuardImpl(device.type())->deviceCount();
  if (count == 0 || device.index() >= count)
    throw bad_input(
        "cannot use {}: this machine has {} GPUs that work. Check the driver, or use the cpu.",
        name, +count);
  return {device.type(),
          device.has_index() ? device.index() : static_cast<at::DeviceIndex>(rank % count)};
}

at::Device device_of(const torch::nn::Module& module) {
  auto tensors = module.parameters();
  if (tensors.empty()) tensors = module.buffers();
  return tensors.empty() ? at::kCPU : tensors.front().device();
}

Generator generator_on(at::Device device, std::uint64_t seed) {
  if (device.is_cpu()) return seeded_generator(seed);
  at::globalContext().lazyInitDevice(device.type());
  auto generator = at::globalContext()
                       .getAcceleratorHooksInterface(device.type())
                       .getNewGenerator(device.index());
  generator.set_current_seed(seed);
  return generator;
}

}  // namespace ergon
