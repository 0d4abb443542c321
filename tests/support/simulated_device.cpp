#include "tests/support/simulated_device.hpp"

#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/AutogradState.h>
#include <torch/library.h>

#include "core/tensor.hpp"

namespace ergon::test {
namespace {

constexpr auto kType = c10::DeviceType::PrivateUse1;
at::Device device() { return {kType, 0}; }

std::int64_t transfers = 0;

struct SimulatedGenerator final : at::CPUGeneratorImpl {
  SimulatedGenerator() { device_ = test::device(); }
  void relabel(at::Device place) { device_ = place; }
};

struct Hooks final : at::PrivateUse1HooksInterface {
  [[nodiscard]] bool hasPrimaryContext(at::DeviceIndex /*index*/) const override { return true; }
  [[nodiscard]] Generator getNewGenerator(at::DeviceIndex /*index*/) const override {
    return at::make_generator<SimulatedGenerator>();
  }
};

struct Guard final : c10::impl::NoOpDeviceGuardImpl<kType> {
  [[nodiscard]] at::Device getDevice() const override { return device(); }
  [[nodiscard]] at::Device exchangeDevice(at::Device /*place*/) const override { return device(); }
  [[nodiscard]] c10::Stream getStream(at::Device /*place*/) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, device());
  }
  [[nodiscard]] c10::Stream exchangeStream(c10::Stream stream) const noexcept override {
    return stream;
  }
};

/// The memory is the host's throughout, so a move is only a change of label.
void relabel(const Tensor& tensor, at::Device place) {
  auto* inner = tensor.unsafeGetTensorImpl();
  const auto storage = inner->unsafe_storage();
  storage.mutable_data_ptr().unsafe_set_device(place);
  const bool was_allowed = inner->allow_tensor_metadata_change();
  inner->set_allow_tensor_metadata_change(true);
  inner->set_storage_keep_dtype(storage);
  inner->set_allow_tensor_metadata_change(was_allowed);
  inner->_change_backend_component_keys(place);
}

void add_tensors(const c10::IValue& value, std::vector<Tensor>& tensors) {
  if (value.isTensor() && value.toTensor().defined()) tensors.push_back(value.toTensor());
  if (!value.isList()) return;
  for (const auto& item : value.toListRef()) add_tensors(item, tensors);
}

void run_on_host(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto& name = op.schema().name();
  std::vector<Tensor> tensors;
  SimulatedGenerator* generator = nullptr;
  for (auto& value : std::span(*stack).last(op.schema().arguments().size())) {
    add_tensors(value, tensors);
    if (value.isDevice()) value = at::Device(at::kCPU);
    if (!value.isGenerator()) continue;
    generator = dynamic_cast<SimulatedGenerator*>(value.toGenerator().unsafeGetGeneratorImpl());
    TORCH_CHECK(generator != nullptr, name, " mixes the device with the host's generator");
  }
  for (const auto& tensor : tensors)
    TORCH_CHECK(!tensor.is_cpu() || tensor.dim() == 0, name, " mixes the device with the host");
  for (const auto* waiting : {"aten::_local_scalar_dense", "aten::nonzero", "aten::masked_select"})
    transfers += name == waiting ? 1 : 0;

  std::erase_if(tensors, [](const Tensor& tensor) { return tensor.is_cpu(); });
  for (const auto& tensor : tensors) relabel(tensor, at::kCPU);
  if (generator != nullptr) generator->relabel(at::kCPU);
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
  if (generator != nullptr) generator->relabel(device());
  for (const auto& value : std::span(*stack).last(op.schema().returns().size()))
    add_tensors(value, tensors);
  for (const auto& tensor : tensors) relabel(tensor, device());
}

Tensor copy(const Tensor& from, const Tensor& to, bool /*non_blocking*/) {
  const auto on_host = [](const Tensor& tensor) {
    return at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), tensor.dtype());
  };
  transfers += from.device() == to.device() ? 0 : 1;
  on_host(to).copy_(on_host(from));
  return to;
}

struct Registration {
  Registration() {
    c10::register_privateuse1_backend("simulated");
    at::RegisterPrivateUse1HooksInterface(&hooks);
    c10::impl::registerDeviceGuard(kType, &guard);
    everything.fallback(torch::CppFunction::makeFromBoxedFunction<&run_on_host>());
    special.impl("_copy_from", copy);
    // As CUDA is.
    special.impl("_has_compatible_shallow_copy_type",
                 [](const Tensor&, const Tensor&) { return true; });
    // By default these look for a back end's own convolutions.
    for (const auto* name : {"convolution", "convolution_backward"})
      special.impl(name, torch::CppFunction::makeFromBoxedFunction<&run_on_host>());
    // Autograd may already have counted the devices that it keeps threads for.
    c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  }

  Hooks hooks;
  Guard guard;
  torch::Library everything{torch::Library::IMPL, "_", c10::DispatchKey::PrivateUse1, __FILE__,
                            __LINE__};
  torch::Library special{torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__,
                         __LINE__};
};

}  // namespace

const char* simulated_device() {
  static const Registration registration;
  return "simulated";
}

std::int64_t simulated_transfers() { return transfers; }

}  // namespace ergon::test
