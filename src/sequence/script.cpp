#include "archive/script.hpp"
#include "sequence/model.hpp"

namespace ergon {
namespace {

// Without a template, an attribute is spelt as in CRFsuite's format.
constexpr const char* kMethods = R"py(
def _find(self, text: str) -> Tuple[int, float]:
    name, value = text, ""
    if len(self.texts) == 0:
        name, _, value = text.replace("\\\\", "\t").replace("\\:", "\n").partition(":")
        name = name.replace("\t", "\\").replace("\n", ":")
    if name not in self.attributes:
        return -1, 0.0
    return self.attributes[name], float(value) if value != "" else 1.0

def _scores(self, items: List[List[str]]) -> Tensor:
    found: List[List[int]] = []
    amounts: List[float] = []
    for t, item in enumerate(items):
        if t > 0:
            found.append([t, len(self.attributes)])
            amounts.append(1.0)
        for text in item:
            attribute, amount = self._find(text)
            if attribute >= 0:
                found.append([t, attribute])
                amounts.append(amount)
    scores = self.m_weights.new_zeros([len(items), self.width])
    pairs = torch.tensor(found, dtype=self.m_starts.dtype).view(len(found), 2).to(scores.device)
    places, attributes = pairs[:, 0], pairs[:, 1]
    values = torch.tensor(amounts, dtype=scores.dtype).to(scores.device)

    counts = self.m_starts[attributes + 1] - self.m_starts[attributes]
    owners = torch.repeat_interleave(counts)
    features = torch.arange(owners.size(0), device=scores.device) + (self.m_starts[attributes] - counts.cumsum(0) + counts)[owners]
    slots = self.m_slots[features]
    kept = slots < self.width
    cells = (places[owners] * self.width + slots)[kept]
    scores.view(-1).index_add_(0, cells, (values[owners] * self.m_weights[features])[kept])

    if len(self.layers) > 0:
        seen = attributes < self.m_scales.size(0)
        inputs = self.layers[0][attributes[seen]] * (values[seen] * self.m_scales[attributes[seen]]).unsqueeze(1)
        units = self.layers[1].repeat(len(items), 1).index_add(0, places[seen], inputs)
        for i in range(2, len(self.layers), 2):
            units = units.relu().mm(self.layers[i]) + self.layers[i + 1]
        scores[:, :len(self.labels)].add_(units)
    return scores

def tag(self, items: List[List[str]]) -> List[str]:
    labels: List[str] = []
    if len(items) == 0:
        return labels
    count = len(self.labels)
    scores = self._scores(items)
    best = scores[0, :count]
    choices: List[List[int]] = []
    for t in range(1, len(items)):
        moves = scores[t, count:].view(count, count) if self.width > count else self.m_transitions
        top, before = (best.unsqueeze(1) + moves).max(0)
        best = top + scores[t, :count]
        row: List[int] = before.tolist()
        choices.append(row)
    label = int(best.argmax())
    labels.append(self.labels[label])
    while len(choices) > 0:
        label = choices.pop()[label]
        labels.append(self.labels[label])
    labels.reverse()
    return labels

def forward(self, items: List[List[str]]) -> List[str]:
    return self.tag(items)

def expand(self, rows: List[List[str]]) -> List[List[str]]:
    assert len(self.texts) > 0, "this model has no template"
    items: List[List[str]] = []
    for t in range(len(rows)):
        item: List[str] = []
        for texts, cells in zip(self.texts, self.cells):
            name = ""
            for i, text in enumerate(texts):
                row, column = t + cells[2 * i], cells[2 * i + 1]
                name += text
                if column >= 0 and row < 0:
                    name += "_B" + str(row)
                elif column >= 0 and row >= len(rows):
                    name += "_B+" + str(row - len(rows) + 1)
                elif column >= 0:
                    name += rows[row][column]
            item.append(name)
        items.append(item)
    return items
)py";

void add_template(torch::jit::Module& module,
                  const std::optional<notation::FeatureTemplate>& feature_template) {
  std::vector<std::vector<std::string>> texts;
  std::vector<std::vector<std::int64_t>> cells;
  for (const auto& pattern : feature_template ? feature_template->patterns()
                                              : std::vector<notation::FeatureTemplate::Pattern>()) {
    texts.emplace_back();
    cells.emplace_back();
    for (const auto& [text, row, column] : pattern.pieces) {
      texts.back().push_back(text);
      cells.back().insert(cells.back().end(), {row, column});
    }
  }
  module.register_attribute("texts", c10::ListType::create(c10::ListType::ofStrings()), texts);
  module.register_attribute("cells", c10::ListType::create(c10::ListType::ofInts()), cells);
}

}  // namespace

std::string ChainModel::script() const {
  const AutogradScope normal_tensors;
  const auto count = std::ssize(labels.names());
  torch::nn::Module parts;
  parts.register_buffer("starts", at::tensor(features.starts));
  parts.register_buffer("slots", at::tensor(features.slots).to(at::kLong));
  parts.register_buffer("weights", at::tensor(weights));
  parts.register_buffer("transitions", at::tensor(at::ArrayRef(laid_out.moves.logs.data(),
                                                               laid_out.moves.logs.size()))
                                           .view({count, -1})
                                           .slice(1, 0, count)
                                           .clone());
  parts.register_buffer("scales", network ? network->scales.to(at::kDouble) : at::empty({0}));
  auto module = mirror_module(parts, "Tagger");

  std::vector<Tensor> layers;
  for (const auto& [weight, bias] :
       network ? network->layers() : std::vector<StateNetwork::Layer>())
    layers.insert(layers.end(), {weight.detach().to(at::kDouble), bias.detach().to(at::kDouble)});
  const c10::Dict<std::string, std::int64_t> numbers;
  numbers.reserve(attributes.size());
  for (const auto& name : attributes.names())
    numbers.insert(name, static_cast<std::int64_t>(numbers.size()));

  module.register_attribute("layers", c10::ListType::ofTensors(), layers);
  module.register_attribute(
      "attributes", c10::DictType::create(c10::StringType::get(), c10::IntType::get()), numbers);
  module.register_attribute("labels", c10::ListType::ofStrings(),
                            std::vector(labels.names().begin(), labels.names().end()));

  // An item's scores have room for its transitions only if its attributes can change them.
  module.register_attribute("width", c10::IntType::get(),
                            laid_out.transitions.empty() ? count : count * (count + 1));
  add_template(module, patterns);
  module.define(kMethods);
  return save_script(module);
}

}  // namespace ergon
