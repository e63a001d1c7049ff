// Stands in for Tizen's dotnet-launcher, which also refuses to start an app without its ID.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char** arguments) {
    if (count != 3 || strcmp(arguments[1], "--standalone") != 0 || !getenv("AUL_APPID")) return 64;
    execlp("dotnet", "dotnet", arguments[2], (char*)0);
    perror("dotnet");
    return 65;
}
