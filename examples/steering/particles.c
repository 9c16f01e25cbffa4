/*
 * Particles that are drawn to a ring, and that repel one another. A gust stirs them,
 * and repulsion then keeps them from ever settling again.
 */
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#define PARTICLES 24
#define STEPS 1200
#define GUST_STEP 300
#define TIME_STEP 0.05

struct particle {
    double x, y, speed_x, speed_y;
};

static struct particle particles[PARTICLES];
static int has_repulsion = 1;
volatile int step;
volatile int disorder; /* how far from the ring, and from rest, they are on average */

__attribute__((noinline)) void set_repulsion(int on)
{
    has_repulsion = on;
}

/* A near miss throws both apart, harder than friction can take up. */
static void repel(struct particle *own)
{
    for (const struct particle *other = particles; other < particles + PARTICLES; other++) {
        double x = own->x - other->x, y = own->y - other->y, distance = hypot(x, y);

        if (other != own && distance < 0.15 &&
            hypot(own->speed_x - other->speed_x, own->speed_y - other->speed_y) > 0.5) {
            own->speed_x += 3 * x / distance;
            own->speed_y += 3 * y / distance;
        }
    }
}

static void advance(void)
{
    double distance = 0;

    for (int i = 0; i < PARTICLES; i++) {
        struct particle *particle = &particles[i];
        double angle = 2 * M_PI * i / PARTICLES;

        particle->speed_x += TIME_STEP * (4 * (cos(angle) - particle->x) - particle->speed_x);
        particle->speed_y += TIME_STEP * (4 * (sin(angle) - particle->y) - particle->speed_y);
        if (has_repulsion)
            repel(particle);
    }
    for (struct particle *particle = particles; particle < particles + PARTICLES; particle++) {
        particle->x += TIME_STEP * particle->speed_x;
        particle->y += TIME_STEP * particle->speed_y;
        distance += fabs(hypot(particle->x, particle->y) - 1) +
                    hypot(particle->speed_x, particle->speed_y) / 4;
    }
    disorder = (int)(100 * distance / PARTICLES);
}

int main(void)
{
    for (int i = 0; i < PARTICLES; i++)
        particles[i] =
            (struct particle){cos(2 * M_PI * i / PARTICLES), sin(2 * M_PI * i / PARTICLES), 0, 0};
    for (step = 1; step <= STEPS; step++) {
        for (int i = 0; step == GUST_STEP && i < PARTICLES; i++)
            particles[i].speed_x = 3 * sin(i * i);
        advance();
        if (step % 100 == 0)
            printf("step %4d: disorder %2d, %s\n", step, disorder,
                   disorder < 5 ? "in a ring" : "scattered");
        fflush(stdout);
        usleep(1000);
    }
    return 0;
}
