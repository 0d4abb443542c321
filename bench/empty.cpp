// What it costs only to load the libraries that the ergon program needs.
int main() {}
