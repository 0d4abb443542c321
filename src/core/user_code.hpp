#pragma once

#include "core/errors.hpp"
#include "core/tensor.hpp"

namespace ergon {

/// A potential has no `forward` of its own.
struct NoForward : Error {
  explicit NoForward(const Error& error) : Error(error) {}
};

/// Gives `function(x)`, and makes a failure in it an `Error` that names the `role` and the shapes.
template <class Function>
auto call_users(std::string_view role, const Function& function, const Tensor& x,
                const Tensor& context = {}) {
  const auto failure = [&](std::string cause) {
    // TorchScript puts the cause after its stack trace.
    cause.erase(cause.find_last_not_of("\n .") + 1);
    return bad_input("{} fails on {}{}: {}.", role, c10::str(x.sizes()),
                     context.defined() ? c10::str(" and a context of ", context.sizes()) : "",
                     cause.substr(cause.rfind('\n') + 1));
  };
  try {
    return function(x);
  } catch (const Error&) {
    throw;
  } catch (const c10::Error& error) {
    throw failure(error.what_without_backtrace());
  } catch (const std::runtime_error& error) {
    throw failure(error.what());
  }
}

}  // namespace ergon
