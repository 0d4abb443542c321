#pragma once

#include "python/binding/handle.hpp"
#include "sequence/model.hpp"

// Chain CRFs, on features as python-crfsuite takes them.
namespace ergon::python {

inline std::string text_of(nb::handle value) {
  if (nb::isinstance<nb::bytes>(value)) return nb::cast<std::string>(value.attr("decode")());
  if (!nb::isinstance<nb::str>(value))
    throw bad_input("a feature's name or a label must be a string, but one is {}.",
                    nb::repr(value).c_str());
  return nb::cast<std::string>(value);
}

/// A number is its key's value. A string, a list or a dictionary names more attributes after its
/// key.
inline void add_attributes(nb::handle features, const std::string& prefix, Item& item) {
  if (nb::isinstance<nb::str>(features) || nb::isinstance<nb::bytes>(features)) {
    item.push_back({.name = prefix + text_of(features)});
  } else if (!nb::isinstance<nb::dict>(features)) {
    for (const auto name : features) item.push_back({.name = prefix + text_of(name)});
  } else {
    for (const auto [key, value] : nb::borrow<nb::dict>(features)) {
      auto name = prefix + text_of(key);
      if (double number = 0; nb::try_cast(value, number)) {
        item.push_back({.name = std::move(name), .value = number});
      } else if (value.is_none()) {
        throw bad_input("the feature {:?} is None. Give it a number or a string, or leave it out.",
                        name);
      } else {
        add_attributes(value, name + ":", item);
      }
    }
  }
}

inline std::vector<Item> items_of(nb::handle sequence) {
  if (nb::isinstance<nb::dict>(sequence) || nb::isinstance<nb::str>(sequence))
    throw bad_input("a sequence must be a list of items. To tag one sequence, use predict_single.");
  std::vector<Item> items;
  for (const auto features : sequence) add_attributes(features, "", items.emplace_back());
  return items;
}

/// `pairs` iterates over each sequence's items, labels and weight.
inline Handle fit_sequences(nb::handle pairs, const nb::dict& values, std::optional<int> threads,
                            nb::handle listener) {
  auto options = options_from<TaggerOptions>(values);
  options.progress = telling(listener);
  const auto read = [pairs](Sequence& next) {
    const nb::gil_scoped_acquire with_gil;
    const auto found = nb::steal(PyIter_Next(pairs.ptr()));
    if (!found.is_valid() && PyErr_Occurred() != nullptr) throw nb::python_error();
    if (!found.is_valid()) return false;
    next = {.items = items_of(found[0]), .weight = nb::cast<double>(found[2])};
    for (const auto label : found[1]) next.labels.push_back(text_of(label));
    return true;
  };
  return {.model = released(threads, [&] { return fit_tagger(read, options); })};
}

inline void bind_sequences(nb::module_& module, nb::class_<Handle>& handle) {
  module.def("fit_tagger", fit_sequences, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  handle.def("labels", [](const Handle& self) { return self.tagger().labels(); })
      .def("tag", [](const Handle& self,
                     nb::handle sequence) { return self.tagger().tag(items_of(sequence)); })
      .def("marginals",
           [](const Handle& self, nb::handle sequence) {
             return self.tagger().explain(items_of(sequence)).marginals;
           })
      .def("features", [](const Handle& self) {
        const auto& model = self.tagger().stored();
        nb::list all;
        for (std::size_t i = 0; i < model.weights.size(); ++i) {
          const auto feature = name_feature(model, i);
          all.append(
              nb::make_tuple(feature.attribute, feature.from, feature.label, feature.weight));
        }
        return all;
      });
}

}  // namespace ergon::python
