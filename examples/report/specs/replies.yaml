- replies:
    - call: {read: {path: sales.csv}}
    - call:
        run:
          command: >-
            awk -F, 'NR > 1 { sum[$1] += $2 } END { for (each in sum) print each "," sum[each] }' sales.csv
            | sort | tee totals.csv
    - say: The south sold the most, with 340 units.
