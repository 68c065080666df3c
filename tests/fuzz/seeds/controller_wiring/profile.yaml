devices: {resource: a/b, chips_per_host: 4}
env: [{name: A, value: "$${a} ${hosts:1} ${rank}", when: {multislice: true, selects: x}}]
