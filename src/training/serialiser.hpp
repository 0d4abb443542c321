#pragma once

#include "archive/archive.hpp"
#include "core/errors.hpp"
#include "core/ranks.hpp"

namespace ergon {

/// Carries a run's state into or out of an archive. Each part lists its state once, in an
/// `serialise` method that serves both ways, so that saving and restoring cannot drift apart.
class Serialiser {
 public:
  enum class Direction : std::uint8_t { save, restore };

  Serialiser(Archive& archive, Direction direction, const Ranks& ranks)
      : archive_(&archive), direction_(direction), ranks_(ranks) {}

  /// Restores in place, so the tensor must already have its shape.
  void serialise(const std::string& name, const Tensor& tensor) {
    if (direction_ == Direction::save) {
      archive_->tensors[name] = tensor;
    } else {
      const auto& stored = archive_->tensors.at(name);
      TORCH_CHECK(stored.sizes() == tensor.sizes(), name, " has another shape");
      tensor.detach().copy_(stored);
    }
  }

  void serialise(const std::string& name, const std::vector<Tensor>& tensors) {
    for (std::size_t i = 0; i < tensors.size(); ++i)
      serialise(fmt::format("{}.{}", name, i), tensors[i]);
  }

  /// For what differs between ranks, or between devices. A run that resumes on another team or
  /// device leaves it as it is: its chains and random numbers start afresh.
  void serialise_local(const std::string& name, const Tensor& tensor) {
    if (direction_ == Direction::save) {
      serialise(name, ranks_.concatenate(tensor));
    } else if (restores_local) {
      tensor.copy_(
          archive_->tensors.at(name).narrow(0, ranks_.own_first(tensor.size(0)), tensor.size(0)));
    }
  }

  void serialise_local(const std::string& name, double& value) {
    const auto tensor = at::tensor(value);
    serialise_local(name, tensor);
    value = scalar(tensor);
  }

  /// For a flat tensor whose length the checkpoint decides.
  void serialise_resized(const std::string& name, const Tensor& tensor) {
    auto length = static_cast<double>(tensor.numel());
    serialise_local(name + ".length", length);
    serialise_local(name, tensor.resize_({std::llround(length)}));
  }

  template <class Value>
  void serialise_value(const std::string& name, Value& value) {
    auto& values = archive_->description["state"];
    if (direction_ == Direction::save) {
      values[name] = value;
    } else {
      value = values.at(name).get<Value>();
    }
  }

  bool restores_local = true;

 private:
  Archive* archive_;
  Direction direction_;
  Ranks ranks_;
};

}  // namespace ergon
