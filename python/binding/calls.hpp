#pragma once

#include <ATen/Parallel.h>
#include <c10/util/ScopeExit.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "core/cores.hpp"
#include "core/deadline.hpp"
#include "core/errors.hpp"
#include "core/options.hpp"
#include "core/tensor.hpp"
#include "core/text/names.hpp"

// How arrays, options, progress and threads pass between Python and the library.
namespace ergon::python {

namespace nb = nanobind;

using Matrix = nb::ndarray<const double, nb::ndim<2>, nb::device::cpu>;

/// A view, which lasts as long as the array does.
inline Tensor as_tensor(const Matrix& x) {
  return at::from_blob(const_cast<double*>(x.data()), {x.shape_ptr()[0], x.shape_ptr()[1]},
                       {x.stride(0), x.stride(1)}, at::kDouble);
}

inline nb::object as_array(const Tensor& values) {
  auto own = std::make_unique<Tensor>(values.to(at::kDouble).contiguous());
  const std::vector<std::size_t> shape(own->sizes().begin(), own->sizes().end());
  auto* const data = own->data_ptr();
  const nb::capsule owner(own.release(),
                          [](void* tensor) noexcept { delete static_cast<Tensor*>(tensor); });
  return nb::ndarray<nb::numpy, double>(data, shape.size(), shape.data(), owner).cast();
}

/// Runs `work` without the GIL, and leaves PyTorch's thread count and modes as they were.
template <class Work>
auto released(std::optional<int> threads, const Work& work) {
  const nb::gil_scoped_release without_gil;
  const AutogradScope normal_tensors;
  const auto use = [](int count) {
    if (count != at::get_num_threads()) at::set_num_threads(count);
  };
  const auto restore =
      c10::make_scope_exit([&use, before = at::get_num_threads()] { use(before); });
  use(threads ? *threads : default_threads());
  return work();
}

/// Calls `listener(stage, done, total, notice, code)` on each notice, and now and then. Python
/// takes any Ctrl-C then, and its exception ends the work.
inline ProgressCallback telling(nb::handle listener) {
  constexpr double kInterval = 0.1;
  return [listener, due = std::make_shared<double>(0)](const Progress& progress) {
    if (progress.notice.empty() && Deadline::now() < *due) return true;
    *due = Deadline::now() + kInterval;
    const nb::gil_scoped_acquire with_gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    listener(progress.stage, progress.done, progress.total, progress.notice, progress.notice_code);
    return true;
  };
}

template <class Field>
bool try_set(Field& field, nb::handle value) {
  return nb::try_cast(value, field);
}

inline bool try_set(std::optional<std::chrono::duration<double>>& field, nb::handle value) {
  double seconds = 0;
  return nb::try_cast(value, seconds) && (field.emplace(seconds), true);
}

/// A decimal mark, as itself or by its name.
inline bool try_set(std::optional<char>& field, nb::handle value) {
  std::string text;
  if (!nb::try_cast(value, text) || !is_listed(" . , point comma ", text)) return false;
  field = text == "," || text == "comma" ? ',' : '.';
  return true;
}

/// scikit-learn's and CRFsuite's users write flags as 0 and 1 too.
inline bool try_set(bool& field, nb::handle value) {
  int number = -1;
  return nb::try_cast(value, field) ||
         (nb::try_cast(value, number) && (number == 0 || number == 1) &&
          (field = number == 1, true));
}

template <class Options>
Options options_from(const nb::dict& values) {
  Options options;
  const auto table = options_of(options);
  for (const auto entry : values) {
    const auto name = nb::cast<std::string>(entry.first);
    const nb::handle value = entry.second;
    const auto option = std::ranges::find(table, name, &Option::name);
    if (option == table.end()) throw bad_input("there is no option {}.", name);
    if (!std::visit([&](auto* field) { return try_set(*field, value); }, option->field))
      throw bad_input("`{}` cannot be {}. It is: {}.", name, nb::repr(value).c_str(), option->help);
    check_option(*option);
  }
  return options;
}

}  // namespace ergon::python
