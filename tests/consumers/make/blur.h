float gain(float value);
void blur(int n, const float *in, float *out);
float total(int n, const float *values);
