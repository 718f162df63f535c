// The benchmark's kernels as anyone would first write them in CUDA: one thread for each point, one launch for each
// nest. Each entry takes what the resident function of the same name takes, and then scratch arrays if it needs them.
#include <cstdint>

#define IN const float *__restrict__
#define OUT float *__restrict__
#define POINT int i = blockIdx.y * blockDim.y + threadIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x
#define INSIDE(margin) (i >= (margin) && i < m - (margin) && j >= (margin) && j < n - (margin))
#define OVER(m, n, depth) <<<dim3(((n) + 31) / 32, ((m) + 7) / 8, depth), dim3(32, 8), 0, stream>>>

__global__ void heat_point(int n, IN A, OUT B) {
  POINT;
  int m = n, at = ((blockIdx.z + 1) * n + i) * n + j;
  if (INSIDE(1))
    B[at] = 0.4f * A[at] + 0.1f * (A[at - n * n] + A[at + n * n] + A[at - n] + A[at + n] + A[at - 1] + A[at + 1]);
}

extern "C" int heat(int64_t steps, int64_t n, OUT A, OUT B, cudaStream_t stream) {
  for (int t = 0; t < steps; t++) {
    heat_point OVER(n, n, n - 2)(n, A, B);
    heat_point OVER(n, n, n - 2)(n, B, A);
  }
  return cudaGetLastError();
}

__global__ void filter_point(int m, int n, IN weights, IN A, OUT B) {
  POINT;
  if (!INSIDE(2))
    return;
  float sum = 0;
  for (int u = 0; u < 5; u++)
    for (int v = 0; v < 5; v++)
      sum += weights[u * 5 + v] * A[(i + u - 2) * n + j + v - 2];
  B[i * n + j] = sum;
}

extern "C" int filter(int64_t m, int64_t n, IN weights, IN A, OUT B, cudaStream_t stream) {
  filter_point OVER(m, n, 1)(m, n, weights, A, B);
  return cudaGetLastError();
}

__global__ void blur_point(int m, int n, int margin, int stride, IN from, OUT to) {
  POINT;
  int at = i * n + j;
  if (i >= margin && i < m - margin && j >= 1 && j < n - 1)
    to[at] = 0.25f * (from[at - stride] + from[at + stride]) + 0.5f * from[at];
}

__global__ void sharpen_point(int m, int n, float gain, IN image, IN blurred, OUT sharp) {
  POINT;
  int at = i * n + j;
  if (INSIDE(1))
    sharp[at] = image[at] + gain * (image[at] - blurred[at]);
}

extern "C" int unsharp(int64_t m, int64_t n, float gain, IN image, OUT sharp, cudaStream_t stream, OUT across,
                       OUT blurred) {
  blur_point OVER(m, n, 1)(m, n, 0, 1, image, across);
  blur_point OVER(m, n, 1)(m, n, 1, n, across, blurred);
  sharpen_point OVER(m, n, 1)(m, n, gain, image, blurred, sharp);
  return cudaGetLastError();
}

__global__ void gradient_point(int m, int n, IN image, OUT dx, OUT dy) {
  POINT;
  int at = i * n + j;
  if (!INSIDE(1))
    return;
  dx[at] = image[at + 1] - image[at - 1];
  dy[at] = image[at + n] - image[at - n];
}

__global__ void response_point(int m, int n, IN dx, IN dy, OUT response) {
  POINT;
  if (!INSIDE(2))
    return;
  float xx = 0, xy = 0, yy = 0;
  for (int u = -1; u < 2; u++)
    for (int v = -1; v < 2; v++) {
      int at = (i + u) * n + j + v;
      xx += dx[at] * dx[at];
      xy += dx[at] * dy[at];
      yy += dy[at] * dy[at];
    }
  response[i * n + j] = xx * yy - xy * xy - 0.04f * (xx + yy) * (xx + yy);
}

extern "C" int corners(int64_t m, int64_t n, IN image, OUT response, cudaStream_t stream, OUT dx, OUT dy) {
  gradient_point OVER(m, n, 1)(m, n, image, dx, dy);
  response_point OVER(m, n, 1)(m, n, dx, dy, response);
  return cudaGetLastError();
}

__global__ void minplus_point(int n, IN A, IN B, OUT C) {
  POINT;
  if (i >= n || j >= n)
    return;
  float least = C[i * n + j];
  for (int p = 0; p < n; p++)
    least = fminf(least, A[i * n + p] + B[p * n + j]);
  C[i * n + j] = least;
}

extern "C" int minplus(int64_t n, IN A, IN B, OUT C, cudaStream_t stream) {
  minplus_point OVER(n, n, 1)(n, A, B, C);
  return cudaGetLastError();
}

// This one is tuned under --fp fast, so its peer gets the approximate reciprocal root too.
__global__ void nbody_point(int n, IN x, IN y, IN z, IN mass, OUT ax, OUT ay, OUT az) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  float sx = 0, sy = 0, sz = 0;
  for (int j = 0; j < n; j++) {
    float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
    float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f), pull = mass[j] * inverse * inverse * inverse;
    sx += pull * dx;
    sy += pull * dy;
    sz += pull * dz;
  }
  ax[i] = sx;
  ay[i] = sy;
  az[i] = sz;
}

extern "C" int nbody(int64_t n, IN x, IN y, IN z, IN mass, OUT ax, OUT ay, OUT az, cudaStream_t stream) {
  nbody_point<<<(n + 255) / 256, 256, 0, stream>>>(n, x, y, z, mass, ax, ay, az);
  return cudaGetLastError();
}
