"""The follower as C, and the apps that fly it on Crazyflie and Paparazzi."""
