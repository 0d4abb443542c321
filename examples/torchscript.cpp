// Scores one row with a model file. It links LibTorch alone.

#include <torch/csrc/jit/serialization/import.h>

#include <iostream>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::cerr << "usage: example_torchscript MODEL.pt VALUE...\n";
    return 2;
  }
  std::vector<double> values;
  for (int i = 2; i < argc; ++i) values.push_back(std::stod(argv[i]));

  auto model = torch::jit::load(argv[1]);
  const auto row = at::tensor(values).unsqueeze(0);
  const at::NoGradGuard no_grad;
  std::cout << "log_prob " << model.run_method("log_prob", row).toTensor().item<double>() << '\n'
            << "p_value  " << model.run_method("p_value", row).toTensor().item<double>() << '\n'
            << "score   ";
  for (const auto& slope : model.run_method("score", row).toTensor()[0].unbind()) {
    std::cout << ' ' << slope.item<double>();
  }
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
