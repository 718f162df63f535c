#include "blur.h"

float gain(float value) {
  return value;
}
