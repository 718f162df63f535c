extern "C" {
#include "blur.h"
}
#include "dot.h"

#include <iostream>
#include <numeric>
#include <vector>

int main() {
  std::vector<float> in(102), out(102), ones(102, 1);
  std::iota(in.begin(), in.end(), 0.0f);
  blur(102, in.data(), out.data());
  float result;
  dot(102, out.data(), ones.data(), nullptr, &result);
  std::cout << result << "\n";
}
